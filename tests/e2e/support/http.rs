//! HTTP by hand, so that a test sees the very bytes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

/// Sends a request to a loopback URL. A header called `Host` replaces the usual one.
pub fn send(method: &str, url: &str, headers: &[&str], body: &str) -> TcpStream {
    let (host, path) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    assert!(host.starts_with("127.0.0.1:"));
    let usual = format!("Host: {host}");
    let own_host =
        headers.iter().all(|header| !header.starts_with("Host:")).then_some(usual.as_str());
    let headers: String =
        headers.iter().copied().chain(own_host).map(|header| format!("{header}\r\n")).collect();
    let mut stream = TcpStream::connect(host).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let request = format!(
        "{method} /{path} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    // It may be refused before it is all sent.
    let _ = stream.write_all(request.as_bytes());
    stream
}

/// The whole response, head and all.
pub fn http(method: &str, url: &str, headers: &[&str], body: &str) -> String {
    let mut response = Vec::new();
    let _ = send(method, url, headers, body).read_to_end(&mut response);
    String::from_utf8_lossy(&response).into_owned()
}

pub fn body_of(message: &str) -> serde_json::Value {
    serde_json::from_str(message.split_once("\r\n\r\n").unwrap().1)
        .unwrap_or_else(|_| panic!("{message}"))
}

/// A whole request, as a server gets it.
pub fn read_request(stream: &TcpStream) -> String {
    let (mut reader, mut request) = (BufReader::new(stream), String::new());
    while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request).unwrap() > 0 {}
    let length = request
        .to_lowercase()
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
    request
}
