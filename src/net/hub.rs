//! Downloads a checkpoint from the Hugging Face hub, once.
//!
//! This is one plain request. The hub's own client first probes with a range request, which caching proxies answer
//! without the headers that it needs.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use safetensors::SafeTensors;

use crate::io::write_whole;
use crate::{Error, Result, Run};

const ENDPOINT: &str = "https://huggingface.co";
/// The bytes between two reports of progress.
const PIECE: u64 = 1 << 18;
/// A server that is silent for so long has failed.
const SILENCE: Duration = Duration::from_secs(300);

/// The cached copy of `file` in the hub's `repository`.
pub(super) fn download(repository: &str, file: &str, run: &Run<'_>) -> Result<PathBuf> {
    let cache = dirs::cache_dir().ok_or_else(|| Error::file(repository, "this user has no cache folder"))?;
    let path = cache.join("genseg").join(repository).join(file);
    let endpoint = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| ENDPOINT.into());
    let url = format!("{}/{repository}/resolve/main/{file}", endpoint.trim_end_matches('/'));
    // Making an agent reads the system's certificates, which a cached file does not need.
    keep(|| ureq::builder().try_proxy_from_env(true).timeout_read(SILENCE).build().get(&url), &path, run)?;
    Ok(path)
}

/// Sends `request` unless `path` exists. Only a whole checkpoint is ever stored.
fn keep(request: impl FnOnce() -> ureq::Request, path: &Path, run: &Run<'_>) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    let request = request();
    let failed = |cause: &dyn std::fmt::Display| {
        let advice = "To work offline, put that file in a folder and give it as the trunk folder";
        Error::file(request.url(), format!("the download failed ({cause}). {advice}"))
    };
    let response = request.clone().call().map_err(|cause| failed(&cause))?;
    let size = response.header("Content-Length").and_then(|size| size.parse().ok()).unwrap_or(usize::MAX);
    let (mut reader, mut bytes) = (response.into_reader(), Vec::new());
    while reader.by_ref().take(PIECE).read_to_end(&mut bytes).map_err(|cause| failed(&cause))? > 0 {
        run.require_memory("the download", &[bytes.len()])?;
        run.checkpoint(bytes.len(), size)?;
    }
    SafeTensors::deserialize(&bytes).map_err(|cause| failed(&format!("not a checkpoint: {cause}")))?;
    write_whole(path, |file| file.write_all(&bytes))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::ops::ControlFlow;

    use safetensors::Dtype;
    use safetensors::tensor::TensorView;

    use super::*;
    use crate::Threads;

    fn checkpoint() -> Vec<u8> {
        safetensors::serialize([("weight", TensorView::new(Dtype::U8, vec![3], &[1, 2, 3]).unwrap())], None)
            .unwrap()
    }

    /// The address of a server that answers one request, with no header but the length.
    fn serve_once(status: &'static str, length: usize, body: Vec<u8>) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/model.safetensors", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n").unwrap();
            _ = stream.write_all(&body);
        });
        url
    }

    #[test]
    fn a_checkpoint_is_downloaded_once() {
        let (folder, threads) = (tempfile::tempdir().unwrap(), Threads::single());
        let path = folder.path().join("owner/name/model.safetensors");
        let url = serve_once("200 OK", checkpoint().len(), checkpoint());
        for _ in 0..2 {
            keep(|| ureq::get(&url), &path, &Run::new(&threads)).unwrap();
            assert_eq!(std::fs::read(&path).unwrap(), checkpoint());
        }
    }

    #[test]
    fn a_failed_or_cancelled_download_leaves_nothing() {
        let (folder, threads) = (tempfile::tempdir().unwrap(), Threads::single());
        let (path, run) = (folder.path().join("model.safetensors"), Run::new(&threads));
        let length = checkpoint().len();
        for (url, cause) in [
            (serve_once("404 Not Found", 0, vec![]), "404"),
            (serve_once("200 OK", length, checkpoint()[..20].to_vec()), "the download failed"),
            (serve_once("200 OK", 14, b"<p>Sign in</p>".to_vec()), "not a checkpoint"),
        ] {
            let message = keep(|| ureq::get(&url), &path, &run).unwrap_err().to_string();
            assert!(message.contains(&url) && message.contains(cause), "{message}");
        }
        let stop = |_| ControlFlow::Break(());
        let cancelled =
            keep(|| ureq::get(&serve_once("200 OK", length, checkpoint())), &path, &run.with_progress(&stop));
        assert!(matches!(cancelled, Err(Error::Cancelled)));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
