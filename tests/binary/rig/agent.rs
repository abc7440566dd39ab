//! An MCP client on a server's standard input and output.

use std::borrow::BorrowMut;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use super::{PATIENCE, Process, Web, eventually, has, text};

pub struct Agent {
    pub process: Process,
    pub input: Mutex<Option<ChildStdin>>,
    inbox: Arc<(Mutex<Vec<Value>>, Condvar)>,
    next_id: AtomicU64,
}

impl Agent {
    pub fn spawn(mut command: impl BorrowMut<Command>) -> Self {
        let mut child = command.borrow_mut().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) = (child.stdin.take(), BufReader::new(child.stdout.take().unwrap()));
        let inbox = Arc::<(Mutex<Vec<Value>>, Condvar)>::default();
        let filling = inbox.clone();
        std::thread::spawn(move || {
            for line in output.lines().map_while(Result::ok) {
                filling.0.lock().push(serde_json::from_str(&line).unwrap_or(line.into()));
                filling.1.notify_all();
            }
        });
        Self { process: Process(child), input: input.into(), inbox, next_id: 1.into() }
    }

    pub fn initialized(command: &mut Command) -> Self {
        let agent = Self::spawn(command);
        agent.initialize("test-agent", "2025-06-18");
        agent
    }

    pub fn initialize(&self, name: &str, revision: &str) -> Value {
        let hello =
            json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": { "name": name, "version": "1" } });
        let result = self.response(self.request("initialize", hello))["result"].take();
        self.post(json!({ "method": "notifications/initialized" }));
        result
    }

    fn post(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.input.lock().as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn request(&self, method: &str, params: Value) -> u64 {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.post(json!({ "id": id, "method": method, "params": params }));
        id
    }

    pub fn take(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let mut inbox = self.inbox.0.lock();
        loop {
            assert!(inbox.iter().all(|message| message["jsonrpc"] == "2.0"), "not the protocol: {inbox:?}");
            if let Some(index) = inbox.iter().position(&is_wanted) {
                return inbox.remove(index);
            }
            assert!(!self.inbox.1.wait_for(&mut inbox, PATIENCE).timed_out(), "no answer came");
        }
    }

    pub fn has_answered(&self, id: u64) -> bool {
        self.inbox.0.lock().iter().any(|message| message["id"] == id)
    }

    pub fn response(&self, id: u64) -> Value {
        self.take(|message| message["id"] == id)
    }

    pub fn start(&self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    pub fn finish(&self, id: u64) -> Value {
        let response = self.response(id);
        serde_json::from_str(response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}")))
            .unwrap()
    }

    pub fn cancel(&self, id: u64) {
        self.post(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        self.finish(self.start(tool, arguments))
    }

    #[track_caller]
    pub fn ok(&self, tool: &str, arguments: Value) -> Value {
        let result = self.call(tool, arguments);
        has(&result, json!({ "status": "ok" }));
        result
    }

    #[track_caller]
    pub fn connect(&self, port: &str, mut arguments: Value) -> Value {
        (arguments["port"], arguments["web_port"]) = (port.into(), 0.into());
        self.ok("serial_connect", arguments)
    }

    pub fn send(&self, command: &str) -> Value {
        self.call("serial_send", json!({ "command": command, "timeout": 30 }))
    }

    pub fn status(&self) -> Value {
        self.ok("serial_status", json!({}))
    }

    #[track_caller]
    pub fn await_status(&self, holds: impl Fn(&Value) -> bool) {
        eventually(|| holds(&self.status()));
    }

    pub fn web(&self) -> Web {
        Web::at(text(&self.status()["web_url"]))
    }

    /// The log's lines, without their times.
    pub fn log(&self) -> Vec<String> {
        let lines = self.ok("serial_log", json!({ "lines": 1000 }))["lines"].take();
        lines.as_array().unwrap().iter().map(|line| text(line)[21..].to_owned()).collect()
    }
}
