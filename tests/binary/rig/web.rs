//! A web port, as curl and as the page use it.

use std::net::TcpStream;

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use super::PATIENCE;

pub struct Web {
    pub url: String,
    pub port: u16,
}

impl Web {
    pub fn at(url: &str) -> Self {
        let port = url.rsplit(':').next().unwrap().split('/').next().unwrap().parse().unwrap();
        Self { url: format!("http://localhost:{port}"), port }
    }

    pub fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> ureq::http::Response<String> {
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        let mut request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
        let response =
            if method == "GET" { agent.run(request.body(()).unwrap()) } else { agent.run(request.body(body).unwrap()) };
        response.unwrap().map(|mut body| body.read_to_string().unwrap())
    }

    fn json(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        let response = self.request(method, path, &[("Content-Type", "application/json")], body);
        (response.status().as_u16(), serde_json::from_str(response.body()).unwrap())
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        self.json("GET", path, "")
    }

    pub fn post(&self, path: &str, body: impl ToString) -> (u16, Value) {
        self.json("POST", path, &body.to_string())
    }

    pub fn is_served(&self) -> bool {
        TcpStream::connect(("127.0.0.1", self.port)).is_ok()
    }

    pub fn page(&self, port: &str) -> Page {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let socket = tungstenite::client(format!("ws://localhost:{}/ws", self.port), stream).unwrap().0;
        let mut page = Page { socket, port: port.into() };
        page.post(json!({ "type": "watch" }));
        page.await_message("repaint");
        page
    }
}

/// A person's tab.
pub struct Page {
    socket: WebSocket<TcpStream>,
    port: String,
}

impl Page {
    fn post(&mut self, mut message: Value) {
        message["port"] = self.port.as_str().into();
        self.socket.send(Message::text(message.to_string())).unwrap();
    }

    fn await_message(&mut self, kind: &str) -> Value {
        loop {
            if let Message::Text(text) = self.socket.read().unwrap()
                && let message = serde_json::from_str::<Value>(&text).unwrap()
                && message["type"] == kind
            {
                return message;
            }
        }
    }

    pub fn types(&mut self, text: &str) {
        self.post(json!({ "type": "keys", "text": text }));
    }

    pub fn call(&mut self, op: &str, mut args: Value) -> Value {
        args["port"] = self.port.as_str().into();
        let call = json!({ "type": "call", "id": 1, "op": op, "args": args });
        self.socket.send(Message::text(call.to_string())).unwrap();
        self.await_message("result")["result"].take()
    }
}
