//! What every request passes before its body is read: where it comes from, and who sends it.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use hyper::http::uri::Authority;
use hyper::{HeaderMap, header};

use crate::action::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::security::{Credentials, Principal};
use crate::settings::NodeSettings;
use crate::wildcard;

/// `None` if the node does not authenticate.
pub(super) async fn admit(context: &Context, headers: &HeaderMap) -> Result<Option<Principal>> {
    refuse_web_pages(&context.settings, headers)?;
    if !context.settings.security.authenticates() {
        return Ok(None);
    }
    context.authenticate(credentials(headers)?).await.map(Some)
}

/// A page on any site can have a browser send requests to loopback. If the site's name has been
/// pointed there, that name is the `Host`, and if not, the site is the `Origin`.
fn refuse_web_pages(settings: &NodeSettings, headers: &HeaderMap) -> Result<()> {
    let allowed = &settings.security.allowed_hosts;
    let is_listed = |host: &str| {
        allowed.iter().any(|pattern| wildcard::matches(&pattern.to_ascii_lowercase(), host))
    };
    let refusal = |name: &str, value: &[u8]| {
        ErrorKind::Forbidden.because(format!(
            "the {name} [{}] is not this node's: list a proxy's name in [http.allowed_hosts]",
            value.escape_ascii()
        ))
    };
    let host = headers.get(header::HOST).map(|host| host.as_bytes());
    if let Some(host) = host
        && (settings.host.is_loopback() || !allowed.is_empty())
        && !name_in(host).is_some_and(|name| is_own(&name, settings) || is_listed(&name))
    {
        return Err(refusal("Host", host));
    }
    if let Some(origin) = headers.get(header::ORIGIN).map(|origin| origin.as_bytes()) {
        let site = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
        if site.is_none()
            || (site != host && !site.and_then(name_in).is_some_and(|it| is_listed(&it)))
        {
            return Err(refusal("Origin", origin));
        }
    }
    Ok(())
}

/// Without its port.
fn name_in(authority: &[u8]) -> Option<String> {
    let authority = Authority::try_from(authority).ok().filter(|it| !it.as_str().contains('@'))?;
    Some(authority.host().trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase())
}

fn is_own(name: &str, settings: &NodeSettings) -> bool {
    let is_own_address = |ip: IpAddr| ip.is_loopback() || ip == settings.published_host();
    name == "localhost" || name.parse().is_ok_and(is_own_address)
}

fn credentials(headers: &HeaderMap) -> Result<Credentials> {
    let Some(value) = headers.get(header::AUTHORIZATION) else {
        return Err(unauthenticated("missing authentication credentials"));
    };
    let read = || {
        let (scheme, encoded) = value.to_str().ok()?.split_once(' ')?;
        let text =
            String::from_utf8(STANDARD_NO_PAD.decode(encoded.trim_matches([' ', '='])).ok()?)
                .ok()?;
        let (name, secret) = text.split_once(':')?;
        let (name, secret) = (name.to_owned(), secret.to_owned());
        match scheme.to_ascii_lowercase().as_str() {
            "basic" => Some(Credentials::Password { user: name, password: secret }),
            "apikey" => Some(Credentials::ApiKey { id: name, secret }),
            _ => None,
        }
    };
    read()
        .ok_or_else(|| unauthenticated("the Authorization header is no valid [Basic] or [ApiKey]"))
}

fn unauthenticated(why: &str) -> Error {
    ErrorKind::Unauthenticated.because(why)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_let_in(pairs: &[&str], host: &str, origin: Option<&str>) -> bool {
        let mut headers = HeaderMap::from_iter([(header::HOST, host.parse().unwrap())]);
        headers.extend(origin.map(|origin| (header::ORIGIN, origin.parse().unwrap())));
        refuse_web_pages(&NodeSettings::from_pairs(pairs).unwrap(), &headers).is_ok()
    }

    #[test]
    fn on_loopback_only_its_own_names_and_the_listed_ones_are_hosts() {
        for own in ["localhost:9200", "LOCALHOST.", "127.0.0.2:1", "[::1]:9200"] {
            assert!(is_let_in(&[], own, None), "{own}");
        }
        for foreign in ["a.example", "localhost.a.example", "a@localhost", "10.0.0.1", "", "a b"] {
            assert!(!is_let_in(&[], foreign, None), "{foreign}");
        }
        let listed = ["http.allowed_hosts=*.Example"];
        assert!(is_let_in(&listed, "a.example:443", None) && !is_let_in(&listed, "a.test", None));
        assert!(is_let_in(&["network.host=10.0.0.1", "xpack.security.enabled=false"], "a", None));
    }

    #[test]
    fn only_the_nodes_own_pages_and_those_of_a_listed_proxy_are_origins() {
        let from =
            |origin| is_let_in(&["http.allowed_hosts=a.example"], "localhost:9200", Some(origin));
        assert!(from("http://localhost:9200") && from("https://a.example"));
        assert!(!from("http://localhost:3000") && !from("https://b.example") && !from("null"));
    }
}
