//! From `IMAGE_OR_FOLDER...` to files, each with a name of its own for its results.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use genseg::io::{count_pixels, is_image_name, is_own_png, list_files};
use genseg::{Error, Result};

/// Photographs that cannot be read. They are listed all the same, so that they are reported and not passed over.
const UNREADABLE: [&str; 4] = ["heic", "heif", "avif", "jxl"];

/// The images to work on.
#[derive(clap::Args)]
pub struct InputArgs {
    /// Images, and folders of images
    #[arg(required = true, value_name = "IMAGE_OR_FOLDER")]
    inputs: Vec<PathBuf>,
    /// Also look in subfolders; the results keep the same subfolders
    #[arg(short, long)]
    recursive: bool,
}

/// An image file, which may yet prove missing or unreadable.
pub struct Input {
    pub path: PathBuf,
    /// The relative path, less its suffix, of each result. No other input has the same, in any letter case.
    pub stem: PathBuf,
}

impl Input {
    /// `folder/STEM.suffix`.
    pub fn result(&self, folder: &Path, suffix: &str) -> PathBuf {
        folder.join(&self.stem).with_added_extension(suffix)
    }
}

impl InputArgs {
    /// The files, each once, in the order given. Folders are searched for images, less our own earlier results.
    pub fn expand(&self) -> Result<Vec<Input>> {
        let mut names = Vec::new();
        for input in &self.inputs {
            let before = names.len();
            match input.is_dir() {
                true => self.search(input, 0, &mut names)?,
                false => names.push(Name::new(input.clone(), 0)),
            }
            if names.len() == before {
                let hint = if self.recursive { "" } else { " (--recursive also looks in subfolders)" };
                return Err(Error::file(input, format!("holds no images{hint}")));
            }
        }
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert((name.folder.clone(), name.path.file_name().map(OsStr::to_owned))));
        tell_apart(&mut names);
        Ok(names.into_iter().map(|name| Input { stem: name.stem(), path: name.path }).collect())
    }

    fn search(&self, folder: &Path, depth: usize, names: &mut Vec<Name>) -> Result<()> {
        let images = list_files(folder)?.into_iter().filter(|path| is_photograph(path));
        names.extend(images.map(|path| Name::new(path, depth)));
        if self.recursive {
            for subfolder in subfolders(folder).map_err(|cause| Error::file(folder, cause))? {
                self.search(&subfolder, depth + 1, names)?;
            }
        }
        Ok(())
    }
}

/// Sorted, without hidden ones, and without links, which could lead in a circle.
fn subfolders(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            found.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}

fn is_photograph(path: &Path) -> bool {
    if is_image_name(path) {
        // Every result has two extensions, so other files need not be opened.
        return !(path.with_extension("").extension().is_some() && is_own_png(path));
    }
    let extension = path.extension().unwrap_or_default();
    UNREADABLE.iter().any(|known| extension.eq_ignore_ascii_case(known))
        || (path.is_file() && count_pixels(path).is_some())
}

/// A file, and how much of its path its stem keeps.
struct Name {
    path: PathBuf,
    /// The names of the folders above it, outermost first.
    folder: Vec<PathBuf>,
    kept_folders: usize,
    keeps_extension: bool,
    /// Above 0 only for files that differ in nothing but letter case.
    twin: usize,
}

impl Name {
    fn new(path: PathBuf, kept_folders: usize) -> Self {
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let parent = parent.canonicalize().unwrap_or_else(|_| parent.to_owned());
        let folder = parent.components().filter_map(|part| match part {
            std::path::Component::Normal(name) => Some(name.into()),
            _ => None,
        });
        Self { folder: folder.collect(), path, kept_folders, keeps_extension: false, twin: 0 }
    }

    fn stem(&self) -> PathBuf {
        let mut stem: PathBuf =
            self.folder[self.folder.len().saturating_sub(self.kept_folders)..].iter().collect();
        let name = if self.keeps_extension { self.path.file_name() } else { self.path.file_stem() };
        stem.push(name.unwrap_or(OsStr::new("image")));
        if self.twin > 0 { stem.with_added_extension((self.twin + 1).to_string()) } else { stem }
    }
}

/// Lengthens the stems that clash until none does. Letter case does not count, since many file systems ignore it.
fn tell_apart(names: &mut [Name]) {
    let folded = |path: &Path| path.to_string_lossy().to_lowercase();
    loop {
        let mut groups: BTreeMap<String, Vec<&mut Name>> = BTreeMap::new();
        for name in names.iter_mut() {
            groups.entry(folded(&name.stem())).or_default().push(name);
        }
        groups.retain(|_, group| group.len() > 1);
        if groups.is_empty() {
            return;
        }
        for group in groups.into_values() {
            let folders_differ = group.iter().any(|name| name.folder != group[0].folder)
                && group.iter().any(|name| name.kept_folders < name.folder.len());
            let extension_left = group.iter().any(|name| !name.keeps_extension);
            for (index, name) in group.into_iter().enumerate() {
                match (folders_differ, extension_left) {
                    (true, _) => name.kept_folders += 1,
                    (false, true) => name.keeps_extension = true,
                    (false, false) => name.twin += index,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stems(paths: &[&str]) -> Vec<String> {
        let args = InputArgs {
            inputs: paths.iter().map(|path| Path::new("/absent").join(path)).collect(),
            recursive: false,
        };
        args.expand().unwrap().iter().map(|input| input.stem.to_string_lossy().replace('\\', "/")).collect()
    }

    #[test]
    fn stems_keep_only_what_tells_them_apart() {
        assert_eq!(stems(&["a/x.jpg", "a/y.v2.png", "a/x.jpg", "a/z"]), ["x", "y.v2", "z"]);
        assert_eq!(stems(&["x.jpg", "x.png", "x.jpg.png"]), ["x.jpg", "x.png", "x.jpg.png"]);
        assert_eq!(
            stems(&["a/c/x.jpg", "b/c/x.jpg", "d/x.jpg", "d/x.png"]),
            ["a/c/x", "b/c/x", "d/x.jpg", "d/x.png"]
        );
        assert_eq!(stems(&["x.jpg", "X.JPG"]), ["x.jpg", "X.JPG.2"]);
    }

    #[test]
    fn folders_give_their_images_by_name_or_content_but_not_earlier_results() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let sample = include_bytes!("../../../examples/sample.jpg");
        std::fs::create_dir(path("trip")).unwrap();
        for name in ["bare", "été.JPG", "mine.labels.png", "trip/bare.jpg", ".hidden.jpg"] {
            std::fs::write(path(name), sample).unwrap();
        }
        for name in ["notes.txt", "broken.png", "phone.HEIC"] {
            std::fs::write(path(name), "BMW").unwrap();
        }
        genseg::io::write_labels_png(&path("bare.labels.png"), genseg::ndarray::array![[0]].view()).unwrap();
        let found = InputArgs { inputs: vec![folder.path().into()], recursive: true }.expand().unwrap();
        let stems: Vec<_> = found.iter().map(|input| input.stem.as_path()).collect();
        assert_eq!(stems, ["bare", "broken", "mine.labels", "phone", "été", "trip/bare"].map(Path::new));
    }
}
