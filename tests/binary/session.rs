//! A client that logs in, and that speaks TLS.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use ureq::Agent;
use ureq::http::Request;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

pub const PASSWORD: &str = "first-password";
pub const BOOTSTRAP: [&str; 4] =
    ["-E", "xpack.security.enabled=true", "-E", "bootstrap.password=first-password"];

#[derive(Clone)]
pub struct Session {
    agent: Agent,
    url: String,
    headers: Vec<(&'static str, String)>,
}

impl Session {
    /// With an `authority`, over TLS.
    pub fn anonymous(address: SocketAddr, authority: Option<&Path>) -> Session {
        let roots =
            authority.map(|path| Certificate::from_pem(&std::fs::read(path).unwrap()).unwrap());
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(keelson::process::cryptography())
            .root_certs(RootCerts::new_with_certs(roots.as_slice()));
        let config = Agent::config_builder().http_status_as_error(false).proxy(None);
        let config = config.tls_config(tls.build()).timeout_global(Some(Duration::from_secs(90)));
        let url = format!("{}://{address}", if roots.is_some() { "https" } else { "http" });
        Session { agent: config.build().into(), url, headers: Vec::new() }
    }

    pub fn admin(address: SocketAddr, authority: Option<&Path>) -> Session {
        Session::anonymous(address, authority).user("elastic", PASSWORD)
    }

    pub fn user(&self, name: &str, password: &str) -> Session {
        self.with(
            "authorization",
            format!("Basic {}", STANDARD.encode(format!("{name}:{password}"))),
        )
    }

    pub fn with(&self, header: &'static str, value: impl ToString) -> Session {
        let mut session = self.clone();
        session.headers.retain(|(name, _)| *name != header);
        session.headers.push((header, value.to_string()));
        session
    }

    /// Adds a role and a user, both called `name`, and logs in as that.
    pub fn add_user(&self, name: &str, role: Value) -> Session {
        self.ok(&format!("PUT /_security/role/{name}"), role);
        let user = serde_json::json!({"password": format!("{name}-password"), "roles": [name]});
        self.ok(&format!("PUT /_security/user/{name}"), user);
        self.user(name, &format!("{name}-password"))
    }

    /// `line` is a method and a path. A body that is an array is sent as lines, and `null` as none.
    pub fn try_send(&self, line: &str, body: Value) -> Result<(u16, Value), ureq::Error> {
        let (method, path) = line.split_once(' ').unwrap();
        let body = match body {
            Value::Null => String::new(),
            Value::Array(lines) => lines.iter().map(|line| format!("{line}\n")).collect(),
            object => object.to_string(),
        };
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request =
            self.headers.iter().fold(request, |it, (name, value)| it.header(*name, value));
        let mut response =
            self.agent.run(request.header("content-type", "application/json").body(body)?)?;
        let text = response.body_mut().read_to_string()?;
        Ok((response.status().as_u16(), text.parse().unwrap_or(Value::String(text))))
    }

    pub fn status(&self, line: &str, body: Value) -> u16 {
        self.try_send(line, body).unwrap().0
    }

    #[track_caller]
    pub fn ok(&self, line: &str, body: Value) -> Value {
        let (status, answer) = self.try_send(line, body).unwrap();
        assert!((200..300).contains(&status), "{line}: {status} {answer}");
        answer
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null)
    }

    /// Returns the error as text.
    #[track_caller]
    pub fn refused(&self, expected: u16, line: &str, body: Value) -> String {
        let (status, answer) = self.try_send(line, body).unwrap();
        assert_eq!(status, expected, "{line}: {answer}");
        answer["error"].to_string()
    }

    /// Each document of an index with all that is known of it, in the order of their ids.
    pub fn documents(&self, index: &str) -> Vec<Value> {
        self.ok(&format!("POST /{index}/_refresh"), Value::Null);
        let path = format!("/{index}/_search?size=10000&version&seq_no_primary_term");
        let mut hits = self.get(&path)["hits"]["hits"].as_array().unwrap().clone();
        hits.iter_mut().for_each(|hit| drop(hit.as_object_mut().unwrap().remove("_index")));
        hits.sort_by_key(|hit| hit["_id"].to_string());
        hits
    }
}

/// The value of `key` in each item of an array.
pub fn column<'a>(items: &'a Value, key: &str) -> Vec<&'a Value> {
    items.as_array().unwrap().iter().map(|item| &item[key]).collect()
}
