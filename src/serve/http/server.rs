//! The listening socket and its connections: HTTP/1.1, with or without TLS.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use verfed_core::{Error, Result};

use super::budget::{Budget, Lease};
use super::health::Health;
use super::queue::RequestQueue;
use super::routes;
use super::settings::{Limits, Settings};

const STOP_POLL: Duration = Duration::from_millis(50);
const ACCEPT_RETRY: Duration = Duration::from_millis(10);
const BACKLOG: u32 = 1024;
/// The size of a connection's buffer, and so the most that a request's headers may take.
const BUFFER_BYTES: usize = 32 << 10;
/// How long the rest of a refused body is read and discarded.
const LINGER: Duration = Duration::from_secs(30);
/// `EMFILE`, for which `io::ErrorKind` has no name.
const TOO_MANY_OPEN_FILES: i32 = 24;
/// The file descriptors that are left for reading tables and for reconnecting to partners.
const SPARE_FILES: usize = 32;

/// The HTTP service, with its port open.
pub struct Service {
    listener: TcpListener,
    runtime: Runtime,
    settings: Settings,
    pub url: String,
}

impl Service {
    pub fn bind(settings: Settings) -> Result<Self> {
        let bind = || -> io::Result<_> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let mut listener = Err(ErrorKind::AddrNotAvailable.into());
            for &address in &settings.addresses {
                listener = listener.or_else(|_| runtime.block_on(async { listen(address) }));
            }
            listener.and_then(|listener| Ok((listener.local_addr()?, listener, runtime)))
        };
        let (bound, listener, runtime) = bind().map_err(|cause| {
            let address = settings.addresses.first().map(SocketAddr::to_string).unwrap_or_default();
            Error::own(format!("cannot listen on {address}: {cause}"))
        })?;
        let url = format!("{}://{bound}", if settings.tls.is_some() { "https" } else { "http" });
        Ok(Self { listener, runtime, settings, url })
    }

    /// Answers until `stop` is set, and then finishes the requests under way.
    pub fn run(
        self,
        queue: RequestQueue,
        health: impl Fn() -> Health + Send + Sync + 'static,
        stop: &AtomicBool,
    ) {
        let Self { listener, runtime, settings: Settings { token, tls, limits, .. }, .. } = self;
        let (announce_stop, stopping) = watch::channel(());
        let router = routes::router(queue, health, token, limits);
        let handler = ConnectionHandler { router, tls: tls.map(TlsAcceptor::from), limits, stopping };
        runtime.block_on(async {
            let mut tasks = JoinSet::new();
            tokio::select! {
                () = accept(listener, &handler, &mut tasks) => {}
                () = until_set(stop) => {}
            }
            announce_stop.send_replace(());
            timeout(limits.deadline, async { while tasks.join_next().await.is_some() {} }).await.ok();
        });
    }
}

/// The state that the task of each connection needs.
#[derive(Clone)]
struct ConnectionHandler {
    router: Router,
    tls: Option<TlsAcceptor>,
    limits: Limits,
    /// A signal that changes once, when the service stops.
    stopping: watch::Receiver<()>,
}

impl ConnectionHandler {
    async fn handle(&self, socket: TcpStream, lease: &Lease) {
        socket.set_nodelay(true).ok();
        let Some(tls) = &self.tls else { return self.serve(socket, lease).await };
        if let Some(Ok(stream)) = self.with_timeout(self.limits.deadline, tls.accept(socket)).await {
            self.serve(stream, lease).await;
        }
    }

    /// Answers a connection's requests. An error concerns that client alone, and only ends its connection.
    async fn serve(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin, lease: &Lease) {
        let router = TowerToHyperService::new(self.router.clone());
        let service = service_fn(move |request| {
            lease.renew();
            router.call(request)
        });
        {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new())
                .header_read_timeout(self.limits.keep_alive)
                .max_buf_size(BUFFER_BYTES);
            let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), service));
            if self.unless_stopping(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                connection.await.ok();
            }
        }
        // Closing a socket with unread bytes resets it, and the client may then never see its response.
        let discard_the_rest = async {
            stream.shutdown().await?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        self.with_timeout(LINGER, discard_the_rest).await;
    }

    /// Runs `work` for at most `limit`, and no longer than the service runs.
    async fn with_timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.unless_stopping(timeout(limit, work)).await?.ok()
    }

    async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut stopping = self.stopping.clone();
        tokio::select! {
            result = work => Some(result),
            _ = stopping.changed() => None,
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows the option would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Starts a task for each connection. At the limit, a new one evicts the one longest without a request.
async fn accept(listener: TcpListener, handler: &ConnectionHandler, tasks: &mut JoinSet<()>) {
    let connections = Budget::new(handler.limits.connections);
    loop {
        let accepted = listener.accept().await;
        while tasks.try_join_next().is_some() {}
        match accepted {
            Ok((socket, _)) => {
                let (handler, lease) = (handler.clone(), connections.lease());
                lease.hold(1);
                tasks.spawn(async move {
                    lease.unless_evicted(handler.handle(socket, &lease)).await;
                });
            }
            Err(cause) => {
                if cause.raw_os_error() == Some(TOO_MANY_OPEN_FILES) {
                    connections.lower_limit(tasks.len().saturating_sub(SPARE_FILES).max(SPARE_FILES));
                }
                sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn until_set(flag: &AtomicBool) {
    while !flag.load(Ordering::Relaxed) {
        sleep(STOP_POLL).await;
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;
    use std::sync::Arc;
    use std::thread;

    use super::*;

    const HEALTH: &str = "GET /healthz HTTP/1.1\r\n\r\n";
    const SCORE: &str = "POST /v1/score HTTP/1.1\r\nContent-Length: 8\r\n\r\n{\"id\":1}";
    const SHORT: Duration = Duration::from_millis(200);

    /// Runs `test` against a service with altered limits, whose queue nobody answers.
    fn with_service(alter: impl FnOnce(&mut Limits), test: impl FnOnce(&dyn Fn() -> TcpStream)) {
        let mut settings = Settings::read("127.0.0.1:0", None, None).unwrap();
        alter(&mut settings.limits);
        let (service, queue) = (Service::bind(settings).unwrap(), RequestQueue::default());
        let (address, _unanswered) = (service.listener.local_addr().unwrap(), queue.open());
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let running = thread::spawn(move || service.run(queue, Health::default, &stopped));
        test(&|| TcpStream::connect(address).unwrap());
        stop.store(true, Ordering::Relaxed);
        running.join().unwrap();
    }

    /// Sends a request, and returns the response, which is empty if the connection has been closed.
    fn exchange(mut stream: &TcpStream, request: &str) -> String {
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let (mut response, mut byte) = (String::new(), [0]);
        while !response.ends_with('}') && stream.read(&mut byte).unwrap() == 1 {
            response.push(byte[0].into());
        }
        response
    }

    #[test]
    fn an_idle_connection_outlasts_the_deadline_and_ends_after_the_keep_alive() {
        let alter = |limits: &mut Limits| {
            assert_eq!(limits.keep_alive, Duration::from_secs(75));
            limits.deadline = SHORT / 4;
        };
        with_service(alter, |connect| {
            let stream = connect();
            assert!(exchange(&stream, HEALTH).contains("200 OK"));
            thread::sleep(SHORT);
            assert!(exchange(&stream, HEALTH).contains("200 OK"));
        });
        with_service(
            |limits| limits.keep_alive = SHORT,
            |connect| {
                let stream = connect();
                exchange(&stream, HEALTH);
                assert_eq!(exchange(&stream, ""), "");
            },
        );
    }

    #[test]
    fn a_late_body_gets_408_and_unanswered_requests_fill_the_queue_only_so_far() {
        with_service(
            |limits| (limits.deadline, limits.queued_bytes) = (SHORT, 1500),
            |connect| {
                assert!(exchange(&connect(), &SCORE[..SCORE.len() - 1]).contains("408 Request Timeout"));
                assert!(exchange(&connect(), SCORE).contains("did not come"));
                assert!(exchange(&connect(), SCORE).contains("too many requests are waiting"));
            },
        );
    }

    #[test]
    fn a_new_connection_evicts_the_one_longest_without_a_request() {
        with_service(
            |limits| limits.connections = 2,
            |connect| {
                let (busy, idle) = (connect(), connect());
                let is_answered = |stream: &TcpStream| exchange(stream, HEALTH).contains("200 OK");
                assert!(is_answered(&idle) && is_answered(&busy));
                assert!(is_answered(&connect()) && is_answered(&busy));
                assert_eq!(exchange(&idle, ""), "");
            },
        );
    }
}
