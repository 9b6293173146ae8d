//! The HTTP listener and its connections.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

use super::patience::{Impatient, Turn};
use crate::action::Context;
use crate::platform::{self, Background, Socket, clock};
use crate::tls::Tls;

/// Further clients wait in the kernel's backlog.
const MAX_CONNECTIONS: u32 = 10_000;
/// Also the limit of a request's line and headers together.
const READ_BUFFER_BYTES: usize = 256 << 10;
/// An accept fails when the process is out of file descriptors, which takes a while to change.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const TLS_REQUIRED: &[u8] = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\
    content-type: text/plain\r\ncontent-length: 26\r\n\r\nThis port takes https://.\n";

/// Serves until it is stopped or dropped.
pub(crate) struct HttpServer {
    draining: CancellationToken,
    slots: Arc<Semaphore>,
    background: Background,
}

pub(crate) fn serve(listener: TcpListener, tls: Tls, context: Context) -> HttpServer {
    let server = HttpServer {
        draining: CancellationToken::new(),
        slots: Arc::new(Semaphore::new(MAX_CONNECTIONS as usize)),
        background: Background::default(),
    };
    let router = super::routes::router(context);
    let (draining, slots, background) =
        (server.draining.clone(), server.slots.clone(), server.background.clone());
    server.background.spawn(async move {
        let accept = async {
            while let Ok(slot) = slots.clone().acquire_owned().await {
                match platform::accept(&listener).await {
                    Ok((stream, _)) => {
                        let connection = serve_connection(
                            stream,
                            tls.clone(),
                            router.clone(),
                            draining.child_token(),
                        );
                        background.spawn(async move {
                            connection.await;
                            drop(slot);
                        });
                    }
                    Err(error) => {
                        tracing::warn!(%error, "failed to accept an HTTP connection");
                        clock::sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        };
        draining.run_until_cancelled(accept).await;
    });
    server
}

impl HttpServer {
    /// Stops accepting, and gives the requests in progress up to `patience` to be answered.
    pub async fn drain(&self, patience: Duration) {
        self.draining.cancel();
        let _ = clock::timeout(patience, self.slots.acquire_many(MAX_CONNECTIONS)).await;
    }

    /// Closes the connections that are left.
    pub async fn stop(&self) {
        if self.slots.available_permits() < MAX_CONNECTIONS as usize {
            tracing::warn!("closing connections whose requests have not finished");
        }
        self.background.stop().await;
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.background.cancel();
    }
}

async fn serve_connection(stream: Socket, tls: Tls, router: Router, draining: CancellationToken) {
    let turn = Turn::default();
    let handshake = tls.accept(Impatient::new(stream, turn.clone()), TLS_REQUIRED);
    let stream = match draining.run_until_cancelled(handshake).await {
        Some(Ok(stream)) => stream,
        Some(Err(error)) => return tracing::debug!(%error, "refused an HTTP connection"),
        None => return,
    };
    let service = service_fn(move |request| {
        let turn = turn.clone();
        turn.advance();
        router.clone().call(request).inspect(move |_| turn.advance())
    });
    let mut connection = pin!(
        http1::Builder::new()
            .auto_date_header(false)
            .max_buf_size(READ_BUFFER_BYTES)
            .serve_connection(TokioIo::new(stream), service)
    );
    let outcome = match draining.run_until_cancelled(connection.as_mut()).await {
        Some(outcome) => outcome,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(%error, "an HTTP connection ended badly");
    }
}
