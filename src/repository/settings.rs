//! A repository as the user has described it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Error, ErrorKind, Result};
use crate::settings::units::{invalid_value, parse_bool, parse_bytes};
use crate::settings::{S3Client, Texts};

const DEFAULT_SNAPSHOT_RATE: u64 = 40 << 20;

/// Its JSON is that of the REST API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Spelling", try_from = "Spelling")]
pub(crate) struct RepositorySettings {
    pub(super) place: Place,
    pub is_read_only: bool,
    /// In bytes a second on each node. `None` is without limit.
    pub snapshot_rate: Option<u64>,
    pub restore_rate: Option<u64>,
    given: Texts,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Place {
    Folder(String),
    Bucket { client: String, bucket: String, base_path: String, overrides: Texts },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with [type] and [settings]")]
struct Spelling {
    r#type: String,
    #[serde(default)]
    settings: Map<String, Value>,
}

impl RepositorySettings {
    pub fn type_name(&self) -> &'static str {
        match self.place {
            Place::Folder(_) => "fs",
            Place::Bucket { .. } => "s3",
        }
    }
}

impl TryFrom<Spelling> for RepositorySettings {
    type Error = Error;

    fn try_from(Spelling { r#type, settings }: Spelling) -> Result<RepositorySettings> {
        let plain = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let given = Texts::from_iter(settings.into_iter().map(|(name, it)| (name, plain(it))));
        let mut rest = given.clone();
        let place = match r#type.as_str() {
            "fs" => Place::Folder(required(&mut rest, "location")?),
            "s3" => bucket(&mut rest)?,
            other => return Err(Error::unsupported(format!("repositories of type [{other}]"))),
        };
        let is_read_only = take(&mut rest, "readonly", parse_bool)?.unwrap_or(false);
        let snapshot_rate = take(&mut rest, "max_snapshot_bytes_per_sec", parse_rate)?;
        let restore_rate = take(&mut rest, "max_restore_bytes_per_sec", parse_rate)?.flatten();
        // Segments are compressed already, and their parts are small.
        rest.retain(|name, _| name != "compress" && name != "chunk_size");
        if let Some(name) = rest.keys().next() {
            return Err(Error::unsupported(format!("the setting [{name}] of such a repository")));
        }
        let snapshot_rate = snapshot_rate.unwrap_or(Some(DEFAULT_SNAPSHOT_RATE));
        Ok(RepositorySettings { place, is_read_only, snapshot_rate, restore_rate, given })
    }
}

impl From<RepositorySettings> for Spelling {
    fn from(repository: RepositorySettings) -> Spelling {
        let r#type = repository.type_name().to_owned();
        let settings = repository.given.into_iter().map(|(name, text)| (name, text.into()));
        Spelling { r#type, settings: settings.collect() }
    }
}

fn bucket(rest: &mut Texts) -> Result<Place> {
    if rest.contains_key("access_key") || rest.contains_key("secret_key") {
        return Err(Error::illegal_argument(
            "keys belong in each node's settings, as [s3.client.default.access_key] and \
             [s3.client.default.secret_key]",
        ));
    }
    let overrides = S3Client::OVERRIDES.iter().filter_map(|name| rest.remove_entry(*name));
    let overrides = Texts::from_iter(overrides);
    overrides.iter().try_for_each(|(name, text)| S3Client::default().set(name, text))?;
    let bucket = required(rest, "bucket")?;
    // These become parts of a host's name.
    for word in overrides.get("region").into_iter().chain([&bucket]) {
        if !word.chars().all(|symbol| symbol.is_ascii_alphanumeric() || "-._".contains(symbol)) {
            return Err(Error::illegal_argument(format!("[{word}] is no bucket or region")));
        }
    }
    Ok(Place::Bucket {
        client: rest.remove("client").unwrap_or_else(|| "default".to_owned()),
        base_path: rest.remove("base_path").unwrap_or_default(),
        bucket,
        overrides,
    })
}

fn required(rest: &mut Texts, name: &str) -> Result<String> {
    let text = rest.remove(name).filter(|text| !text.is_empty());
    text.ok_or_else(|| ErrorKind::Validation.because(format!("the setting [{name}] is missing")))
}

fn take<T>(rest: &mut Texts, name: &str, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
    let parse = |text: String| parse(&text).map_err(|why| invalid_value(name, &text, &why));
    rest.remove(name).map(parse).transpose()
}

fn parse_rate(text: &str) -> Result<Option<u64>> {
    if text == "-1" { Ok(None) } else { Ok(Some(parse_bytes(text)?).filter(|rate| *rate > 0)) }
}
