//! What the binary needs from the operating system: a runtime, signals, cryptography and its
//! settings file.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustls::crypto::CryptoProvider;

/// Far more than any settings file, and a quick end to reading a device by mistake.
const MAX_TEXT_BYTES: u64 = 1 << 20;

/// Runs `main` on a runtime with a thread for each core.
pub fn run<T>(main: impl Future<Output = T>) -> io::Result<T> {
    // Each shard and each connection has a file open, and the usual soft limit is 1,024.
    let files = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }) {
        tracing::warn!(%error, "failed to raise the limit of open files");
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let output = runtime.block_on(main);
    // Dropping the runtime would wait for jobs, such as a long search, whose callers are gone.
    std::mem::forget(runtime);
    Ok(output)
}

/// The algorithms for TLS. From here on, libraries that look for the process's own find these.
pub fn cryptography() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, but builds in seconds")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails from the second time on.
    let _ = provider.clone().install_default();
    Arc::new(provider)
}

/// The whole of a small text file outside the data folder.
pub fn read_text(path: &Path) -> io::Result<String> {
    #[expect(clippy::disallowed_types, reason = "read before there is a node to simulate")]
    let file = std::fs::File::open(path)?;
    let mut bytes = Vec::new();
    if file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_TEXT_BYTES {
        return Err(io::Error::other("it is larger than 1mb"));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not saved as UTF-8"))
}

/// Requests to stop the process. Once this exists, they no longer end it by themselves.
pub struct StopSignals {
    #[cfg(not(madsim))]
    signals: [tokio::signal::unix::Signal; 2],
}

#[cfg(not(madsim))]
impl StopSignals {
    pub fn catch() -> io::Result<StopSignals> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(StopSignals {
            signals: [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?],
        })
    }

    /// Waits for the next SIGTERM or SIGINT.
    pub async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.signals;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(madsim)]
impl StopSignals {
    pub fn catch() -> io::Result<StopSignals> {
        Ok(StopSignals {})
    }

    /// The simulator has only one signal.
    pub async fn next(&mut self) {
        let _ = tokio::signal::ctrl_c().await;
    }
}
