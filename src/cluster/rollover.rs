//! Rollover: a new index takes the writes to an alias or a data stream.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::data_streams::Backing;
use super::{AddIndex, Alias, Blueprint, ClusterState, Destination, MasterTask, NewName, Way};
use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RollOver {
    target: String,
    /// Of the index whose size and age were judged. If another has taken over since, nothing happens.
    old_uuid: Arc<str>,
    pub name: NewName,
    blueprint: Blueprint,
}

impl RollOver {
    /// `old` is where the writes to `target` go now.
    pub fn new(
        target: &str,
        old: &Destination,
        name: Option<&str>,
        blueprint: Blueprint,
    ) -> Result<RollOver> {
        let name = match (&old.way, &old.index.backing, name) {
            (Way::Direct, ..) => {
                return Err(Error::illegal_argument(format!(
                    "rollover target [{target}] is an index, not an alias or a data stream"
                )));
            }
            (_, Some(backing), None) if blueprint == Blueprint::default() => {
                backing.next().index_name()?
            }
            (_, Some(_), _) => {
                return Err(Error::illegal_argument(
                    "a data stream's next index takes no name, settings, mappings or aliases",
                ));
            }
            (_, None, Some(name)) => NewName::new(name)?,
            (_, None, None) => NewName::new(&successor(&old.index.provided_name)?)?,
        };
        Ok(RollOver {
            target: target.to_owned(),
            old_uuid: old.index.uuid.clone(),
            name,
            blueprint,
        })
    }
}

impl Backing {
    fn next(&self) -> Backing {
        Backing { generation: self.generation + 1, ..self.clone() }
    }
}

/// Counts up the number that ends a name, also inside the brackets of date math.
fn successor(name: &str) -> Result<String> {
    let (inner, end) = name.strip_suffix('>').map_or((name, ""), |inner| (inner, ">"));
    let next = inner.rsplit_once('-').and_then(|(stem, digits)| {
        let number = digits.parse::<u32>().ok().filter(|_| !digits.starts_with('+'))?;
        Some(format!("{stem}-{:06}{end}", u64::from(number) + 1))
    });
    next.ok_or_else(|| {
        Error::illegal_argument(format!(
            r"index name [{name}] does not match pattern '^.*-\d+$': name the new index"
        ))
    })
}

impl MasterTask for RollOver {
    const NAME: &'static str = "indices/roll_over";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let RollOver { target, old_uuid, name, blueprint } = self;
        let Destination { index: old, way } = state.write_index(&target)?;
        if old.uuid != old_uuid {
            let reason = format!("[{target}] was rolled over to [{}] meanwhile", old.name);
            return Err(ErrorKind::IndexExists.because(reason).in_index(&old.name));
        }
        let Way::Alias(alias) = way else {
            let backing = old.backing.as_ref().ok_or_else(|| Error::index_not_found(&target))?;
            return state.add_backing_index(&name, backing.next());
        };
        let new = name.resolved.clone();
        if state.blueprint_for(&new).aliases.contains_key(target.as_str()) {
            return Err(Error::illegal_argument(format!(
                "Rollover alias [{target}] can point to multiple indices: take it out of the \
                 index template"
            )));
        }
        AddIndex { name, blueprint }.apply(state)?;
        let old_aliases = state.aliases_mut(&old.name).expect("it takes the writes");
        if alias.is_write_index == Some(true) {
            let for_reads = Alias { is_write_index: Some(false), ..alias.clone() };
            old_aliases.insert(target.as_str().into(), for_reads);
        } else {
            old_aliases.remove(target.as_str());
        }
        state.aliases_mut(&new).expect("it was just added").insert(target.as_str().into(), alias);
        state.check_alias(&target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_name_counts_up_and_keeps_its_date_math() {
        assert_eq!(successor("logs-9").unwrap(), "logs-000010");
        assert_eq!(successor("<logs-{now/d}-000001>").unwrap(), "<logs-{now/d}-000002>");
        assert!(successor("logs").is_err() && successor("logs-1a").is_err());
    }
}
