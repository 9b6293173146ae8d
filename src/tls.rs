//! TLS, for clients and between nodes.
//!
//! Between nodes it is mutual, and is all that tells a node from a stranger: whoever holds a
//! certificate from one of the configured authorities may ask for anything.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig,
    SignatureScheme,
};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use tokio_util::either::Either;

use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Folder, Socket, process};
use crate::settings::TlsSettings;

/// How every connection with TLS starts.
pub(crate) const HANDSHAKE_RECORD: u8 = 22;

pub(crate) type Channel<S = Socket> = Either<S, Box<TlsStream<BufReader<S>>>>;

/// The default leaves connections as they are.
#[derive(Clone, Default)]
pub(crate) struct Tls {
    acceptor: Option<TlsAcceptor>,
    connector: Option<TlsConnector>,
}

impl Tls {
    /// Blocks. With authorities, both ends have to show a certificate.
    pub fn load(files: &Folder, settings: &TlsSettings) -> Result<Tls> {
        let Some((certificate, key)) = settings.identity() else { return Ok(Tls::default()) };
        let unfit = |error: &dyn std::error::Error| {
            let (certificate, key) = (certificate.display(), key.display());
            Error::illegal_argument(format!("cannot use [{certificate}] and [{key}]: {error}"))
        };
        let chain = read_pem(files, certificate, "certificate")?;
        let key: PrivateKeyDer = read_pem(files, key, "unencrypted private key")?.remove(0);
        let algorithms = process::cryptography();
        let (clients, connector) = match load_authorities(files, settings)? {
            None => (WebPkiClientVerifier::no_client_auth(), None),
            Some(roots) => {
                let clients =
                    WebPkiClientVerifier::builder_with_provider(roots.clone(), algorithms.clone())
                        .build();
                let servers =
                    WebPkiServerVerifier::builder_with_provider(roots, algorithms.clone()).build();
                let verifier = NodeVerifier {
                    strict: servers.map_err(|error| unfit(&error))?,
                    checks_address: settings.checks_address,
                };
                let config = ClientConfig::builder_with_provider(algorithms.clone())
                    .with_safe_default_protocol_versions()
                    .map_err(|error| unfit(&error))?
                    .dangerous()
                    .with_custom_certificate_verifier(Arc::new(verifier))
                    .with_client_auth_cert(chain.clone(), key.clone_key())
                    .map_err(|error| unfit(&error))?;
                (clients.map_err(|error| unfit(&error))?, Some(Arc::new(config).into()))
            }
        };
        let config = ServerConfig::builder_with_provider(algorithms)
            .with_safe_default_protocol_versions()
            .map_err(|error| unfit(&error))?
            .with_client_cert_verifier(clients);
        let config = config.with_single_cert(chain, key).map_err(|error| unfit(&error))?;
        Ok(Tls { acceptor: Some(Arc::new(config).into()), connector })
    }

    /// A peer that starts without TLS is sent `refusal`, in a language that it may understand.
    pub async fn accept<S>(&self, socket: S, refusal: &[u8]) -> Result<Channel<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let Some(acceptor) = &self.acceptor else { return Ok(Either::Left(socket)) };
        let mut socket = BufReader::new(socket);
        if socket.fill_buf().await?.first().is_some_and(|first| *first != HANDSHAKE_RECORD) {
            socket.write_all(refusal).await?;
            socket.flush().await?;
            return Err(ErrorKind::NodeUnreachable.because("it does not use TLS"));
        }
        let stream = acceptor.accept(socket).await.map_err(handshake_failure)?;
        Ok(Either::Right(Box::new(stream.into())))
    }

    pub async fn connect(&self, socket: Socket, to: IpAddr) -> Result<Channel> {
        let Some(connector) = &self.connector else { return Ok(Either::Left(socket)) };
        let stream =
            connector.connect(to.into(), BufReader::new(socket)).await.map_err(|error| {
                let hint = "both need TLS, and the other's authority in [certificate_authorities]";
                handshake_failure(io::Error::new(error.kind(), format!("{error}; {hint}")))
            })?;
        Ok(Either::Right(Box::new(stream.into())))
    }
}

/// Tells a refusal, which someone has to put right, from a connection that broke.
fn handshake_failure(error: io::Error) -> Error {
    let is_refusal = error.kind() == io::ErrorKind::InvalidData;
    let kind = if is_refusal { ErrorKind::NodeUnreachable } else { ErrorKind::Io };
    kind.because(format!("the TLS handshake failed: {error}"))
}

fn load_authorities(files: &Folder, settings: &TlsSettings) -> Result<Option<Arc<RootCertStore>>> {
    let mut roots = RootCertStore::empty();
    for path in &settings.authorities {
        for certificate in read_pem(files, path, "certificate")? {
            roots.add(certificate).map_err(|error| {
                Error::illegal_argument(format!("[{}] is no authority: {error}", path.display()))
            })?;
        }
    }
    Ok((!roots.is_empty()).then(|| Arc::new(roots)))
}

/// Never empty. An error quotes nothing of the file, which may hold a key.
fn read_pem<T: PemObject>(files: &Folder, path: &Path, what: &str) -> Result<Vec<T>> {
    let name = path.to_string_lossy();
    let text = files.read(&name)?;
    let text = text.ok_or_else(|| Error::illegal_argument(format!("[{name}] does not exist")))?;
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let items = T::pem_slice_iter(text).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    if items.is_empty() {
        return Err(Error::illegal_argument(format!("[{name}] holds no {what} in PEM format")));
    }
    Ok(items)
}

/// Nodes are reached by IP address, which their certificates need not name.
#[derive(Debug)]
struct NodeVerifier {
    strict: Arc<WebPkiServerVerifier>,
    checks_address: bool,
}

impl ServerCertVerifier for NodeVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // The name is checked last, so this error means that all else is in order.
        match self.strict.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_address => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.strict.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.strict.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.strict.supported_verify_schemes()
    }
}
