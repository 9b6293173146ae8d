//! `keelson certs`: an authority, and certificates that it signs for nodes.

#![expect(clippy::disallowed_methods, clippy::disallowed_types, reason = "no node runs this")]

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use keelson::process::read_text;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};

use super::Result;

const AUTHORITY: &str = "ca";
const DAY: Duration = Duration::from_secs(86_400);
const AUTHORITY_DAYS: u32 = 20 * 365;
/// So that a node can be asked from its own machine.
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

#[derive(clap::Args)]
pub struct Arguments {
    /// Each node's name, and after = the addresses and host names by which clients reach it
    #[arg(required = true, value_name = "NODE[=HOST,...]")]
    nodes: Vec<Node>,

    /// The folder for the files. An authority that is there already is used again
    #[arg(long, value_name = "FOLDER", default_value = "certs")]
    out: PathBuf,

    /// How long the nodes' certificates last. Apple's systems take none that lasts longer
    #[arg(long, default_value_t = 820, value_parser = clap::value_parser!(u32).range(1..=7300))]
    days: u32,
}

#[derive(Clone)]
struct Node {
    name: String,
    hosts: Vec<String>,
}

impl FromStr for Node {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Node, Self::Err> {
        let (name, hosts) = text.split_once('=').unwrap_or((text, ""));
        let is_word = |word: &str, more: &str| {
            !word.is_empty()
                && word.chars().all(|it| it.is_ascii_alphanumeric() || more.contains(it))
        };
        if !is_word(name, "-_.") || name.starts_with('.') || name == AUTHORITY {
            return Err("a node's name has letters, digits, '-', '_' and '.', and is not [ca]");
        }
        let hosts = Vec::from_iter(hosts.split_terminator(',').map(str::to_owned));
        let is_host =
            |host: &String| is_word(host, "-_.*") || host.parse::<std::net::IpAddr>().is_ok();
        if !hosts.iter().all(is_host) {
            return Err("a host is a name or an IP address, without a port");
        }
        Ok(Node { name: name.to_owned(), hosts })
    }
}

pub fn run(Arguments { nodes, out, days }: &Arguments) -> Result<()> {
    let out = &std::path::absolute(out)?;
    fs::create_dir_all(out)
        .map_err(|error| format!("cannot create [{}]: {error}", out.display()))?;
    let mut files = nodes.iter().flat_map(|node| files_of(out, &node.name));
    if let Some(file) = files.find(|file| file.exists()) {
        return Err(format!("[{}] exists: remove it to get a new one", file.display()).into());
    }
    let authority = authority_in(out)?;
    for Node { name, hosts } in nodes {
        let names = hosts.iter().map(String::as_str).chain([name.as_str()]).chain(LOOPBACK);
        let mut params = described(name, names.map(str::to_owned).collect(), *days)?;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        let key = KeyPair::generate()?;
        store(out, name, &params.signed_by(&key, &authority)?.pem(), &key)?;
    }
    Ok(io::stdout().write_all(advice(out, &nodes[0].name).as_bytes())?)
}

fn authority_in(folder: &Path) -> Result<Issuer<'static, KeyPair>> {
    let [certificate, key] = files_of(folder, AUTHORITY);
    if certificate.exists() || key.exists() {
        let unfit =
            |error: &dyn std::error::Error| format!("cannot use [{}]: {error}", key.display());
        let text = read_text(&key).map_err(|error| unfit(&error))?;
        let key = KeyPair::from_pem(&text).map_err(|error| unfit(&error))?;
        return Ok(Issuer::new(authority_with(&key)?, key));
    }
    let key = KeyPair::generate()?;
    let params = authority_with(&key)?;
    store(folder, AUTHORITY, &params.self_signed(&key)?.pem(), &key)?;
    Ok(Issuer::new(params, key))
}

/// Named after its key, so that a node sees another cluster's as unknown, and not as forged.
fn authority_with(key: &KeyPair) -> Result<CertificateParams> {
    let name = format!("Keelson authority {:08x}", crc32fast::hash(key.public_key_raw()));
    let mut params = described(&name, Vec::new(), AUTHORITY_DAYS)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params)
}

fn described(subject: &str, hosts: Vec<String>, days: u32) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, subject);
    // Another machine's clock may be behind.
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + DAY * days).into();
    Ok(params)
}

/// The certificate's, and the key's.
fn files_of(folder: &Path, name: &str) -> [PathBuf; 2] {
    ["crt", "key"].map(|extension| folder.join(format!("{name}.{extension}")))
}

fn store(folder: &Path, name: &str, certificate: &str, key: &KeyPair) -> Result<()> {
    let contents = [(certificate.to_owned(), 0o644), (key.serialize_pem(), 0o600)];
    for (path, (text, mode)) in files_of(folder, name).into_iter().zip(contents) {
        let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(&path);
        let written =
            file.and_then(|mut file| file.write_all(text.as_bytes()).and(file.sync_all()));
        written.map_err(|error| format!("cannot write [{}]: {error}", path.display()))?;
    }
    Ok(())
}

/// It is YAML, to be added to a settings file.
fn advice(folder: &Path, node: &str) -> String {
    let quoted = |path: PathBuf| serde_json::Value::from(path.to_string_lossy());
    let ([certificate, key], [authority, _]) =
        (files_of(folder, node).map(quoted), files_of(folder, AUTHORITY).map(quoted));
    format!(
        "# Each node needs ca.crt and its own two files, and clients need ca.crt.
# Keep ca.key apart: it makes further nodes. These are the settings for {node}.
xpack.security.enabled: true
xpack.security.http.ssl.certificate: {certificate}
xpack.security.http.ssl.key: {key}
xpack.security.transport.ssl.certificate: {certificate}
xpack.security.transport.ssl.key: {key}
xpack.security.transport.ssl.certificate_authorities: {authority}
# Add the first password of the user elastic, the same on every node:
# bootstrap.password: ...
"
    )
}
