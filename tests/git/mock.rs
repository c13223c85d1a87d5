//! Small servers for what a real one does not do on request: redirect, stall, or be a proxy.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub const CHALLENGE: &str = "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"";

pub struct Mock {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// Hands each connection to `serve`, after the head of its first request.
    pub fn start(ip: &str, serve: impl Fn(&str, TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((ip, 0)).unwrap();
        let mock = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let shared = Arc::new((serve, mock.requests.clone()));
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || {
                    let (mut head, mut byte) = (String::new(), [0]);
                    while !head.ends_with("\r\n\r\n") && stream.read_exact(&mut byte).is_ok() {
                        head.push(byte[0].into());
                    }
                    shared.1.lock().unwrap().push(head.clone());
                    shared.0(&head, stream);
                });
            }
        });
        mock
    }

    /// Answers every request with a status and headers.
    pub fn answering(ip: &str, answer: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self::start(ip, move |head, stream| respond(stream, &answer(head)))
    }

    /// A proxy that leads only to `server`, and only for requests that contain `password`.
    pub fn proxy(server: &str, password: &'static str) -> Self {
        let server = server.trim_start_matches("https://").to_owned();
        Self::start("127.0.0.1", move |head, mut client| {
            if !head.starts_with(&format!("CONNECT {server} ")) || !head.contains(password) {
                return respond(client, "407 Who\r\nProxy-Authenticate: Basic realm=\"proxy\"");
            }
            let upstream = TcpStream::connect(&server).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            thread::scope(|scope| {
                for (mut from, mut to) in [(&client, &upstream), (&upstream, &client)] {
                    scope.spawn(move || {
                        _ = io::copy(&mut from, &mut to);
                        _ = to.shutdown(Shutdown::Both);
                    });
                }
            });
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}/app.git", self.address)
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    pub fn saw_credentials(&self) -> bool {
        self.requests().iter().any(|head| head.contains("\r\nAuthorization:"))
    }
}

fn respond(mut stream: TcpStream, answer: &str) {
    _ = write!(stream, "HTTP/1.1 {answer}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
}
