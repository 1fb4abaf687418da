//! A loopback relay before the server. It keeps its ports while the server restarts, records requests, and fails some.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

#[derive(Clone)]
pub struct Relay {
    /// Blob, Queue and Table.
    pub ports: [u16; 3],
    state: Arc<Mutex<State>>,
}

pub struct State {
    pub targets: [u16; 3],
    /// The share of requests that get a 503 or a 500, are lost, or are carried out and have their response lost.
    pub fault_rate: f64,
    /// Requests that begin with this all get a 503.
    pub blocked: Option<&'static str>,
    /// The next request that begins with this gets this status and error code.
    pub refused_once: Option<(&'static str, &'static str, &'static str)>,
    /// Every request that begins with this gets this status and error code.
    pub refused: Option<(&'static str, &'static str, &'static str)>,
    pub faults: usize,
    /// The head of each request, in lower case.
    pub requests: Vec<String>,
    pub blob_bytes_down: usize,
    random: fastrand::Rng,
}

impl Relay {
    pub fn start() -> Self {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let random = fastrand::Rng::with_seed(7);
        let state = State {
            targets: [0; 3],
            fault_rate: 0.0,
            blocked: None,
            refused_once: None,
            refused: None,
            faults: 0,
            requests: vec![],
            blob_bytes_down: 0,
            random,
        };
        let ports = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
        let relay = Self { ports, state: Arc::new(Mutex::new(state)) };
        for (service, listener) in listeners.into_iter().enumerate() {
            let relay = relay.clone();
            thread::spawn(move || {
                for client in listener.incoming().flatten() {
                    let relay = relay.clone();
                    thread::spawn(move || relay.carry(service, &client));
                }
            });
        }
        relay
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn carry(&self, service: usize, client: &TcpStream) {
        // Port 0 stands for a server that is down, whose old port may be another test's by now.
        let port @ 1.. = self.state().targets[service] else { return };
        let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
        _ = (server.set_nodelay(true), client.set_nodelay(true));
        let lose_response = AtomicBool::new(false);
        let close = || _ = (client.shutdown(Shutdown::Both), server.shutdown(Shutdown::Both));
        thread::scope(|scope| {
            scope.spawn(|| {
                pump(&server, client, |chunk| {
                    self.state().blob_bytes_down += if service == 0 { chunk.len() } else { 0 };
                    !lose_response.load(Ordering::SeqCst)
                });
                close();
            });
            pump(client, &server, |chunk| self.admit(chunk, client, &lose_response));
            close();
        });
    }

    /// Whether this chunk goes on to the server.
    fn admit(&self, chunk: &[u8], client: &TcpStream, lose_response: &AtomicBool) -> bool {
        if !["GET /", "HEAD /", "PUT /", "POST /", "DELETE /"].iter().any(|start| chunk.starts_with(start.as_bytes())) {
            return true;
        }
        let mut state = self.state();
        let head = String::from_utf8_lossy(chunk).split("\r\n\r\n").next().unwrap().to_lowercase();
        let refused_once = state.refused_once.take_if(|(start, ..)| head.starts_with(*start));
        if let Some((_, status, code)) = refused_once.or(state.refused.filter(|(start, ..)| head.starts_with(start))) {
            refuse(client, status, code);
            return false;
        }
        let blocked = state.blocked.is_some_and(|start| head.starts_with(start));
        state.requests.push(head);
        if !blocked && state.random.f64() >= state.fault_rate {
            return true;
        }
        state.faults += 1;
        match if blocked { 0 } else { state.random.u8(..4) } {
            0 => refuse(client, "503 Busy", "ServerBusy"),
            1 => refuse(client, "500 Oops", "InternalError"),
            2 => {}
            _ => lose_response.store(true, Ordering::SeqCst),
        }
        lose_response.load(Ordering::SeqCst)
    }
}

fn refuse(mut client: &TcpStream, status: &str, code: &str) {
    let head =
        format!("HTTP/1.1 {status}\r\nx-ms-error-code: {code}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
    _ = client.write_all(head.as_bytes());
}

fn pump(mut from: &TcpStream, mut to: &TcpStream, mut passes: impl FnMut(&[u8]) -> bool) {
    let mut chunk = vec![0; 64 << 10];
    while let Ok(length @ 1..) = from.read(&mut chunk) {
        if !passes(&chunk[..length]) || to.write_all(&chunk[..length]).is_err() {
            break;
        }
    }
}
