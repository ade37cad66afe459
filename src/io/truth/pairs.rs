use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::has_extension;
use crate::io::{is_image_name, list_files};
use crate::{Error, Result};

/// An image or a result, and its ground truth.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The name that the two share.
    pub stem: String,
    /// The image or result.
    pub file: PathBuf,
    /// What to give to [`read_truth`](super::read_truth).
    pub truth: PathBuf,
}

/// What to do about a file that lacks its partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unpaired {
    /// Fail, naming it.
    Refuse,
    /// Leave it out.
    Skip,
}

/// Pairs each image in the folder `images` with `STEM.mat`, `STEM.png` or `STEM/` in the folder `truth`.
/// The pairs are sorted by stem. Files of other kinds are ignored.
///
/// # Errors
/// As [`pair_files`] with [`Unpaired::Refuse`].
pub fn pair_images(images: &Path, truth: &Path) -> Result<Vec<Pair>> {
    pair_images_with(images, truth, Unpaired::Refuse)
}

/// As [`pair_images`], with a choice about files that lack their partner.
pub(crate) fn pair_images_with(images: &Path, truth: &Path, unpaired: Unpaired) -> Result<Vec<Pair>> {
    let files = list_files(images)?.into_iter().filter(|file| is_image_name(file));
    pair_files(images, files.map(|file| (stem(&file), file)).collect(), truth, unpaired)
}

/// Pairs `files`, which were found in `folder` and come with their stems, with the ground truth in `truth`.
///
/// # Errors
/// [`Error::File`], naming the files, if one lacks its partner, two share a stem, or there are none.
pub fn pair_files(
    folder: &Path,
    files: Vec<(String, PathBuf)>,
    truth: &Path,
    unpaired: Unpaired,
) -> Result<Vec<Pair>> {
    let mut truths = by_stem(list_truth(truth)?)?;
    if truths.is_empty() {
        return Err(Error::file(truth, "holds no ground truth (STEM.mat, STEM.png or STEM/*.png)"));
    }
    let (mut pairs, mut orphans) = (Vec::new(), Vec::new());
    for (stem, file) in by_stem(files)? {
        match truths.remove(&stem) {
            Some(truth) => pairs.push(Pair { stem, file, truth }),
            None => orphans.push(file),
        }
    }
    if unpaired == Unpaired::Skip && !pairs.is_empty() {
        return Ok(pairs);
    }
    let mut problems = Vec::new();
    if !truths.is_empty() {
        problems.push(format!("has nothing for the ground truth {}", names(truths.into_values().collect())));
    }
    if !orphans.is_empty() {
        let wanted = "STEM.mat, STEM.png or STEM/*.png";
        problems.push(format!("no ground truth ({wanted}) in {} for {}", truth.display(), names(orphans)));
    }
    if problems.is_empty() { Ok(pairs) } else { Err(Error::file(folder, problems.join("; "))) }
}

fn list_truth(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder).map_err(|cause| Error::file(folder, cause))? {
        let entry = entry.map_err(|cause| Error::file(folder, cause))?;
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        if name.starts_with('.') {
            continue;
        }
        if path.is_dir() {
            if list_files(&path)?.iter().any(|file| has_extension(file, "png")) {
                found.push((name, path));
            }
        } else if has_extension(&path, "mat") || has_extension(&path, "png") {
            let stem = stem(&path);
            found.push((stem.strip_suffix(".labels").unwrap_or(&stem).to_owned(), path));
        }
    }
    found.sort();
    Ok(found)
}

fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn by_stem(files: Vec<(String, PathBuf)>) -> Result<BTreeMap<String, PathBuf>> {
    let mut map = BTreeMap::new();
    for (stem, file) in files {
        if let Some(twin) = map.insert(stem, file.clone()) {
            return Err(Error::file(file, format!("stands for the same image as {}", twin.display())));
        }
    }
    Ok(map)
}

fn names(files: Vec<PathBuf>) -> String {
    const SHOWN: usize = 10;
    let shown: Vec<_> =
        files.iter().take(SHOWN).map(|file| file.file_name().unwrap_or_default().to_string_lossy()).collect();
    match files.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
