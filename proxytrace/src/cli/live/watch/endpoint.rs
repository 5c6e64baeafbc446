//! The HTTP server of `--metrics`. It has a thread of its own, so that no client can block the watch.

use std::{collections::VecDeque, convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};

use hyper::{Method, Request, Response, StatusCode, header, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinHandle,
};

/// A further client ends the oldest connection, so that idle ones cannot keep a scraper out.
const MAX_CLIENTS: usize = 64;
const BACKLOG: u32 = 1024;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 16 << 10;

/// Gives the status and the text for a path.
pub type Pages = Arc<dyn Fn(&str) -> (StatusCode, String) + Send + Sync>;

/// Serves until the process ends. Returns the address, with the port that was chosen for 0.
pub fn serve(address: SocketAddr, pages: Pages) -> io::Result<SocketAddr> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let listener = socket.listen(BACKLOG)?.into_std()?;
    let address = listener.local_addr()?;
    std::thread::spawn(move || -> io::Result<Infallible> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { Ok(accept(TcpListener::from_std(listener)?, pages).await) })
    });
    Ok(address)
}

async fn accept(listener: TcpListener, pages: Pages) -> Infallible {
    let mut clients = VecDeque::<JoinHandle<_>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        clients.retain(|client| !client.is_finished());
        if clients.len() >= MAX_CLIENTS
            && let Some(oldest) = clients.pop_front()
        {
            oldest.abort();
        }
        clients.push_back(tokio::spawn(tokio::time::timeout(CLIENT_TIMEOUT, serve_client(stream, pages.clone()))));
        // Yielding lets a request that has arrived be answered before a flood of connections evicts it.
        tokio::task::yield_now().await;
    }
}

async fn serve_client(stream: TcpStream, pages: Pages) -> hyper::Result<()> {
    let service = service_fn(|request| std::future::ready(answer(&request, &pages)));
    let mut server = http1::Builder::new();
    server.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST_BYTES);
    server.serve_connection(TokioIo::new(stream), service).await
}

fn answer<B>(request: &Request<B>, pages: &Pages) -> hyper::http::Result<Response<String>> {
    let (status, text) = match *request.method() {
        Method::GET | Method::HEAD => pages(request.uri().path()),
        _ => (StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD are served\n".to_owned()),
    };
    let response = Response::builder().status(status).header(header::ALLOW, "GET, HEAD");
    response.header(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8").body(text)
}
