//! Accepts connections, within limits on their number and their idleness.

use std::net::SocketAddr;
use std::pin::Pin;
use std::time::Duration;

use axum::Router;
use axum::http::header;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use super::connections::Connections;
use super::guard::Peer;
use super::problem::ApiError;
use super::state::App;

/// How long the rest of a refused upload is read and thrown away.
const LINGER: Duration = Duration::from_secs(2);
const TIDY_EVERY: Duration = Duration::from_secs(5);

/// Serves until the process is asked to stop, then gives open requests `drain` to finish.
pub async fn serve(listener: TcpListener, app: App, router: Router, max_connections: u32, drain: Duration) {
    tokio::spawn(tidy(app.clone()));
    let context = &app.services.context;
    let connections = Connections::new(max_connections, context.job_watch.waiter_count());
    let refusal = Router::new().fallback(async || {
        ([(header::CONNECTION, "close")], ApiError(std::io::Error::from(rustix::io::Errno::MFILE).into()))
    });
    let accept = async || {
        connections.wait_for_room().await;
        listener.accept().await
    };
    while let Some(accepted) = context.stopping.run_until_cancelled(accept()).await {
        let Ok((stream, peer)) = accepted else {
            // The process is most likely out of file descriptors, until some connection ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        match connections.add() {
            Some(open) => {
                let connection = serve_connection(app.clone(), router.clone(), stream, peer);
                tokio::spawn(async move {
                    connection.await;
                    drop(open);
                });
            }
            None => {
                tokio::spawn(tokio::time::timeout(
                    LINGER,
                    serve_connection(app.clone(), refusal.clone(), stream, peer),
                ));
            }
        }
    }
    drop(listener);
    let _ = tokio::time::timeout(drain, connections.wait_until_all_closed()).await;
}

async fn serve_connection(app: App, router: Router, mut stream: TcpStream, peer: SocketAddr) {
    let stopping = &app.services.context.stopping;
    let _ = stream.set_nodelay(true);
    // Ends a connection whose client has stopped reading.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(app.idle_timeout));

    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(Peer(peer.ip()));
        router.call(request)
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(app.idle_timeout)
        .serve_connection(TokioIo::new(&mut stream), service);
    if stopping.run_until_cancelled(&mut connection).await.is_none() {
        Pin::new(&mut connection).graceful_shutdown();
        let _ = (&mut connection).await;
    }
    drop(connection);

    // Closing with a refused upload unread would reset the connection, and the client would lose the refusal.
    let _ = stream.shutdown().await;
    let discard = async { tokio::io::copy(&mut stream, &mut tokio::io::sink()).await };
    stopping.run_until_cancelled(tokio::time::timeout(LINGER, discard)).await;
}

async fn tidy(app: App) {
    loop {
        tokio::time::sleep(TIDY_EVERY).await;
        app.metrics.run_upkeep();
        app.guard.tidy();
    }
}
