//! Data streams: one name for a growing row of hidden indices, of which the newest takes the writes.
//!
//! A stream is nothing but its backing indices, each of which knows its place in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ClusterState, IndexExpression, IndexState, MasterTask, NewName};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::Level;
use crate::wildcard;

const PREFIX: &str = ".ds-";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Backing {
    pub stream: Arc<str>,
    /// Counted from 1.
    pub generation: u64,
    /// Whether wildcards pass over the stream.
    pub is_hidden: bool,
}

impl ClusterState {
    pub fn backing_indices<'a>(
        &'a self,
        stream: &str,
    ) -> impl Iterator<Item = &'a Arc<IndexState>> {
        let backs = move |backing: &Backing| *backing.stream == *stream;
        self.indices.values().filter(move |index| index.backing.as_ref().is_some_and(backs))
    }

    pub(super) fn newest_backing_index(&self, stream: &str) -> Option<&Arc<IndexState>> {
        self.backing_indices(stream).max_by_key(|index| index.generation())
    }

    /// The indices of each, oldest first.
    pub fn data_streams(&self) -> BTreeMap<&str, Vec<&Arc<IndexState>>> {
        let mut streams = BTreeMap::<&str, Vec<&Arc<IndexState>>>::new();
        for index in self.indices.values() {
            if let Some(backing) = &index.backing {
                streams.entry(&backing.stream).or_default().push(index);
            }
        }
        streams.values_mut().for_each(|indices| indices.sort_by_key(|index| index.generation()));
        streams
    }

    pub(super) fn add_backing_index(&mut self, name: &NewName, backing: Backing) -> Result<()> {
        self.check_free(&name.resolved)?;
        let mut blueprint = self.blueprint_for(&backing.stream);
        blueprint.settings.0.insert("index.hidden".to_owned(), true.to_string());
        let index = self.design_index(name, &blueprint)?;
        self.put_index(IndexState { backing: Some(backing), ..index });
        Ok(())
    }

    pub(super) fn remove_index(&mut self, index: &IndexState) -> Result<()> {
        self.refuse_write_index_of_stream(index, "deleted")?;
        self.indices.remove(&index.name);
        Ok(())
    }

    pub fn refuse_write_index_of_stream(&self, index: &IndexState, fate: &str) -> Result<()> {
        let Some(Backing { stream, .. }) = &index.backing else { return Ok(()) };
        if self.newest_backing_index(stream).is_none_or(|newest| newest.uuid != index.uuid) {
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "index [{}] is the write index for data stream [{stream}] and cannot be {fate}",
            index.name
        )))
    }
}

impl IndexState {
    pub fn generation(&self) -> u64 {
        self.backing.as_ref().map_or(0, |backing| backing.generation)
    }
}

impl Backing {
    /// By today's date.
    pub(super) fn index_name(&self) -> Result<NewName> {
        let today = super::resolve_date_math("<{now/d}>")?;
        NewName::new(&format!("{PREFIX}{}-{today}-{:06}", self.stream, self.generation))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AddDataStream {
    pub name: String,
}

impl MasterTask for AddDataStream {
    const NAME: &'static str = "indices/add_data_stream";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let name = self.name.as_str();
        if state.newest_backing_index(name).is_some() {
            return Err(
                ErrorKind::IndexExists.because(format!("data_stream [{name}] already exists"))
            );
        }
        state.check_free(name)?;
        let options = state.template_for(name).and_then(|(_, it)| it.data_stream.as_ref());
        let Some(options) = options.filter(|_| !name.starts_with(PREFIX)) else {
            return Err(Error::illegal_argument(format!(
                "no matching index template found for data stream [{name}]: it needs one with \
                 [data_stream]"
            )));
        };
        let backing = Backing { stream: name.into(), generation: 1, is_hidden: options.hidden };
        state.add_backing_index(&backing.index_name()?, backing)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RemoveDataStreams(pub IndexExpression);

impl MasterTask for RemoveDataStreams {
    const NAME: &'static str = "indices/remove_data_streams";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let before = state.clone();
        for index in before.streams_matching(&self.0)?.into_values().flatten() {
            before.check_blocks(Level::Deletion, index)?;
            state.indices.remove(&index.name);
        }
        Ok(())
    }
}

impl ClusterState {
    /// As [`ClusterState::data_streams`]. A name must exist, and a pattern may match nothing.
    pub fn streams_matching(
        &self,
        names: &IndexExpression,
    ) -> Result<BTreeMap<&str, Vec<&Arc<IndexState>>>> {
        let (patterns, sees_hidden) = (&names.patterns, names.options.expand_hidden);
        let mut streams = self.data_streams();
        streams.retain(|name, _| names.permitted.includes(name));
        let is_missing =
            |it: &&String| !wildcard::is_pattern(it) && !streams.contains_key(it.as_str());
        if let Some(name) = patterns.iter().find(is_missing) {
            return Err(Error::index_not_found(name));
        }
        streams.retain(|name, indices| {
            let is_shown =
                sees_hidden || indices[0].backing.as_ref().is_some_and(|it| !it.is_hidden);
            patterns.iter().any(|it| it == name || (is_shown && wildcard::matches(it, name)))
        });
        Ok(streams)
    }
}
