//! The label party's HTTP service. It knows requests and answers, and nothing of partners or models.

mod metrics;
mod pulse;
mod request;
mod routes;

use std::fs::File;
use std::io::Read;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use encoding_rs_io::DecodeReaderBytes;
use hyper_util::rt::TokioTimer;
pub use pulse::Pulse;
pub use request::{Answer, Query, Refusal, Score, cell};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use zeroize::Zeroizing;

use crate::error::{Error, Result, refuse};
use crate::job::Private;

/// For a request to arrive and be answered, and for those under way at a shutdown.
const DEADLINE: Duration = Duration::from_secs(10);
const STOP_POLL: Duration = Duration::from_millis(50);

/// Where requests go.
pub struct Desk {
    /// Takes some queries, and sends back an answer for each. Dropping the sender says that a partner is away.
    pub submit: Box<dyn Fn(Vec<Query>, Reply) + Send + Sync>,
    pub pulse: Pulse,
}

pub type Reply = oneshot::Sender<Vec<Answer>>;

/// A bound port whose settings have been checked.
pub struct Service {
    listener: TcpListener,
    token: Option<Zeroizing<String>>,
    tls: Option<RustlsConfig>,
    runtime: Runtime,
    pub url: String,
    /// Whether the token would cross a network in the clear.
    pub is_exposed: bool,
}

impl Service {
    pub fn bind(address: &str, private: &Private) -> Result<Self> {
        let failed = |cause| Error::own(format!("cannot listen on {address}: {cause}"));
        let token = private.token_file.as_deref().map(read_token).transpose()?;
        let listener = TcpListener::bind(address).map_err(failed)?;
        let bound = listener.set_nonblocking(true).and_then(|()| listener.local_addr()).map_err(failed)?;
        if token.is_none() && !bound.ip().is_loopback() {
            refuse!("{address} is not loopback, so the service needs a bearer token; set `token_file`");
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let tls = private.tls_certificate.as_ref().zip(private.tls_key.as_ref()).map(|(certificate, key)| {
            runtime.block_on(RustlsConfig::from_pem_file(certificate, key)).map_err(|cause| {
                Error::own(format!("cannot use {} with {}: {cause}", certificate.display(), key.display()))
            })
        });
        let tls = tls.transpose()?.map(without_http2);
        let url = format!("{}://{bound}", if tls.is_some() { "https" } else { "http" });
        Ok(Self {
            is_exposed: tls.is_none() && !bound.ip().is_loopback(),
            listener,
            token,
            tls,
            runtime,
            url,
        })
    }

    /// Answers until `closing` is set, and then finishes the requests under way.
    pub fn run(self, desk: Desk, closing: Arc<AtomicBool>) -> Result<()> {
        let Self { listener, token, tls, runtime, .. } = self;
        let (routes, handle) = (routes::router(desk, token).into_make_service(), Handle::new());
        let stopping = handle.clone();
        runtime.spawn(async move {
            while !closing.load(Ordering::Relaxed) {
                tokio::time::sleep(STOP_POLL).await;
            }
            stopping.graceful_shutdown(Some(DEADLINE));
        });
        let served = runtime.block_on(async {
            let mut server = axum_server::from_tcp(listener)?.http1_only().handle(handle);
            server.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(DEADLINE);
            match tls {
                Some(tls) => {
                    server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor)).serve(routes).await
                }
                None => server.acceptor(NoDelayAcceptor).serve(routes).await,
            }
        });
        served.map_err(|cause| Error::own(format!("the HTTP service failed: {cause}")))
    }
}

/// Under HTTP/2, a refusal that comes before its body is read reaches curl as a broken stream.
fn without_http2(tls: RustlsConfig) -> RustlsConfig {
    let mut config = Arc::unwrap_or_clone(tls.get_inner());
    config.alpn_protocols = vec![b"http/1.1".into()];
    RustlsConfig::from_config(config.into())
}

fn read_token(path: &Path) -> Result<Zeroizing<String>> {
    let mut text = Zeroizing::new(String::new());
    let read = File::open(path).and_then(|file| DecodeReaderBytes::new(file).read_to_string(&mut text));
    read.map_err(|cause| Error::unreadable(path, cause))?;
    if text.trim().is_empty() || !text.trim().bytes().all(|byte| byte.is_ascii_graphic()) {
        refuse!("{} must hold one token of ASCII letters, digits and signs", path.display());
    }
    Ok(Zeroizing::new(text.trim().into()))
}
