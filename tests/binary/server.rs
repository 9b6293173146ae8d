//! Starts the binary in a folder of its own, on ports that the system picks, and talks to it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// Generous, since a debug build may share a slow machine with other tests.
const PATIENCE: Duration = Duration::from_secs(60);
pub const FREE_PORTS: [&str; 4] = ["-E", "http.port=0", "-E", "transport.port=0"];

#[derive(Debug)]
pub struct Printed {
    pub code: i32,
    pub out: String,
    pub err: String,
}

/// For a command that ends by itself.
pub fn run(folder: &Path, arguments: &[&str]) -> Printed {
    let mut command = Command::new(env!("CARGO_BIN_EXE_keelson"));
    let output = command.args(arguments).current_dir(folder).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    Printed { code: output.status.code().unwrap(), out, err }
}

/// A run of the binary. It is killed when dropped.
pub struct Process {
    child: Child,
    log: Receiver<String>,
}

impl Process {
    /// Runs in `folder`, so the data goes to `folder/data` by default.
    pub fn spawn(folder: &Path, arguments: &[&str]) -> Process {
        let mut child = Command::new(env!("CARGO_BIN_EXE_keelson"))
            .args(arguments)
            .current_dir(folder)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let (sender, log) = mpsc::channel();
        thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                println!("{line}");
                _ = sender.send(line);
            }
        });
        Process { child, log }
    }

    /// Waits for the exit, and returns the lines of the log that have not been read.
    pub fn finish(mut self) -> (ExitStatus, Vec<String>) {
        let started = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                return (status, self.log.iter().collect());
            }
            assert!(started.elapsed() < PATIENCE, "the process does not exit");
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Server {
    process: Process,
    pub client: Client,
}

impl Server {
    pub fn start(folder: &Path) -> Server {
        Server::start_with(folder, &FREE_PORTS)
    }

    /// Returns once all shards are open.
    pub fn start_with(folder: &Path, arguments: &[&str]) -> Server {
        let server = Server::listen(folder, arguments);
        server.client.ok("GET", "/_cluster/health?wait_for_status=yellow&timeout=50s", "");
        server
    }

    /// Returns once the node listens, which may be before it has a cluster.
    pub fn listen(folder: &Path, arguments: &[&str]) -> Server {
        let process = Process::spawn(folder, arguments);
        let address = loop {
            let line = process.log.recv_timeout(PATIENCE).expect("the node logs its address");
            let json = line.parse::<Value>().unwrap_or_default();
            let in_text = line.split(' ').find_map(|field| field.strip_prefix("http="));
            if let Some(address) = json["http"].as_str().or(in_text) {
                break address.parse().unwrap();
            }
        };
        Server { process, client: Client(address) }
    }

    /// As [`Server::listen`], with settings as `name=value`.
    pub fn with_settings(folder: &Path, settings: &[impl AsRef<str>]) -> Server {
        let pairs = settings.iter().flat_map(|setting| ["-E", setting.as_ref()]);
        Server::listen(folder, &Vec::from_iter(pairs.chain(FREE_PORTS)))
    }

    pub fn next_log_line(&self) -> String {
        self.process.log.recv_timeout(PATIENCE).expect("the node logs another line")
    }

    /// From now on, an allocation beyond this ends the process.
    pub fn cap_memory(&self, bytes: usize) {
        let flags = [format!("--pid={}", self.process.child.id()), format!("--data={bytes}")];
        assert!(Command::new("prlimit").args(flags).status().unwrap().success());
    }

    /// `signal` is a name such as `TERM`.
    pub fn end_with(self, signal: &str) -> ExitStatus {
        self.end(signal).0
    }

    /// What has not been read of it.
    pub fn stop_and_read_log(self) -> Vec<String> {
        self.end("TERM").1
    }

    fn end(self, signal: &str) -> (ExitStatus, Vec<String>) {
        let kill = format!("kill -s {signal} {}", self.process.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.process.finish()
    }
}

#[derive(Clone, Copy)]
pub struct Client(pub SocketAddr);

impl Client {
    /// Sends a request, and leaves its response unread.
    pub fn begin(self, method: &str, path: &str, body: &str) -> io::Result<TcpStream> {
        let media_type = if path.contains("_bulk") { "x-ndjson" } else { "json" };
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\
             Content-Type: application/{media_type}\r\nContent-Length: {}\r\n\r\n{body}",
            self.0,
            body.len()
        );
        self.write(request.as_bytes())
    }

    fn write(self, request: &[u8]) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect(self.0)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(request)?;
        Ok(stream)
    }

    /// As [`Client::send`], for a request that is spelt out.
    pub fn exchange(self, request: &[u8]) -> io::Result<(u16, Value)> {
        read_response(self.write(request)?)
    }

    pub fn send(self, method: &str, path: &str, body: &str) -> io::Result<(u16, Value)> {
        read_response(self.begin(method, path, body)?)
    }

    /// The body of a response that must be a success.
    pub fn ok(self, method: &str, path: &str, body: &str) -> Value {
        let (status, response) = self.send(method, path, body).unwrap();
        assert!((200..300).contains(&status), "{method} {path}: {status} {response}");
        response
    }

    /// The head and the body of the response to a `GET`.
    pub fn text(self, path: &str) -> String {
        io::read_to_string(self.begin("GET", path, "").unwrap()).unwrap()
    }

    /// Asks for more free space than any disk has, or no longer, and waits for the effect.
    pub fn set_flood(self, is_on: bool) {
        let name = "cluster.routing.allocation.disk.watermark.flood_stage";
        let settings = json!({"persistent": {name: is_on.then_some("1000pb")}});
        self.ok("PUT", "/_cluster/settings", &settings.to_string());
        let started = Instant::now();
        while self.text("/_cluster/state/blocks").contains("flood-stage") != is_on {
            assert!(started.elapsed() < PATIENCE, "the block does not follow the watermark");
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn read_response(mut stream: TcpStream) -> io::Result<(u16, Value)> {
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    let (head, body) = response.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    Ok((status, serde_json::from_str(body)?))
}
