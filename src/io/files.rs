use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Writes `path` whole or not at all, making its folder if need be.
///
/// # Errors
/// [`Error::File`] with the cause; an earlier file at `path` is then left as it was.
pub fn write_whole<E: ToString>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<()> {
    let blame = |cause: std::io::Error| Error::file(path, cause);
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder).map_err(blame)?;
    // Made by hand, as tempfile's own files are private to their owner.
    let draft =
        tempfile::Builder::new().make_in(folder, |draft| std::fs::File::create_new(draft)).map_err(blame)?;
    let mut writer = BufWriter::new(draft);
    write(&mut writer).map_err(|cause| Error::file(path, cause))?;
    let draft = writer.into_inner().map_err(|cause| blame(cause.into_error()))?;
    draft.persist(path).map_err(|cause| blame(cause.error))?;
    Ok(())
}

/// The files directly in `folder`, sorted, without hidden ones (such as macOS's `._name` twins).
///
/// # Errors
/// [`Error::File`] if the folder cannot be read.
pub fn list_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).map_err(|cause| Error::file(folder, cause))? {
        let entry = entry.map_err(|cause| Error::file(folder, cause))?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && !entry.path().is_dir() {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result");
        write_whole(&path, |file| file.write_all(b"old")).unwrap();
        let failed =
            write_whole(&path, |file| file.write_all(b"new").and(Err(std::io::Error::other("disk full"))));
        assert!(failed.unwrap_err().to_string().ends_with("result: disk full"));
        assert_eq!(std::fs::read(&path).unwrap(), b"old");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
