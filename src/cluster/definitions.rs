//! What users store in the cluster by name, besides indices: templates, pipelines, scripts,
//! repositories and accounts.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::templates::{ComponentTemplate, IndexTemplate, LegacyTemplate};
use super::{ClusterState, MasterTask, index_name};
use crate::error::{Error, ErrorKind, Result};
use crate::ingest::{Library, StoredPipeline};
use crate::repository::RepositorySettings;
use crate::script::{Script, StoredScript};
use crate::security::{ApiKey, Role, User};
use crate::{json, wildcard};

/// Of each kind.
const MAX_DEFINITIONS: usize = 10_000;
const MAX_BYTES: usize = 4 << 20;
/// Leaves room for the state around a value, in the 128 levels that can be read back.
const MAX_DEPTH: usize = 100;

/// One of the things that a [`Definition`] can be.
pub(crate) trait Defined: Sized + Send + Sync + 'static {
    const KIND: Kind;

    fn inside(definition: &Definition) -> Option<&Self>;

    fn into_definition(self) -> Definition;
}

macro_rules! definitions {
    ($($kind:ident($type:ty) is $noun:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub(crate) enum Kind {
            $($kind,)*
        }

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub(crate) enum Definition {
            $($kind($type),)*
        }

        impl Kind {
            pub fn noun(self) -> &'static str {
                match self {
                    $(Kind::$kind => $noun,)*
                }
            }
        }

        impl Definition {
            pub fn kind(&self) -> Kind {
                match self {
                    $(Definition::$kind(_) => Kind::$kind,)*
                }
            }
        }

        $(impl Defined for $type {
            const KIND: Kind = Kind::$kind;

            fn inside(definition: &Definition) -> Option<&Self> {
                if let Definition::$kind(inner) = definition { Some(inner) } else { None }
            }

            fn into_definition(self) -> Definition {
                Definition::$kind(self)
            }
        })*
    };
}

definitions! {
    LegacyTemplate(LegacyTemplate) is "index_template",
    IndexTemplate(IndexTemplate) is "index template",
    ComponentTemplate(ComponentTemplate) is "component template",
    Pipeline(StoredPipeline) is "pipeline",
    Script(StoredScript) is "stored script",
    Repository(RepositorySettings) is "repository",
    User(User) is "user",
    Role(Arc<Role>) is "role",
    ApiKey(ApiKey) is "API key",
}

impl Kind {
    pub fn missing(self, name: &str) -> Error {
        let kind = match self {
            Kind::Repository => ErrorKind::RepositoryMissing,
            _ => ErrorKind::ResourceNotFound,
        };
        kind.because(format!("{} [{name}] missing", self.noun()))
    }

    pub fn is_account(self) -> bool {
        matches!(self, Kind::User | Kind::Role | Kind::ApiKey)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definitions(BTreeMap<Kind, BTreeMap<Arc<str>, Arc<Definition>>>);

/// A new or changed definition, or with `None` one that has gone.
pub(super) type Revision = (Kind, Arc<str>, Option<Arc<Definition>>);

impl Definitions {
    pub fn get<T: Defined>(&self, name: &str) -> Option<&T> {
        T::inside(self.0.get(&T::KIND)?.get(name)?)
    }

    /// In the order of their names.
    pub fn all<T: Defined>(&self) -> impl Iterator<Item = (&str, &T)> {
        let all = self.0.get(&T::KIND).into_iter().flatten();
        all.filter_map(|(name, definition)| Some((&**name, T::inside(definition)?)))
    }

    pub(super) fn revisions_since(&self, base: &Definitions) -> Vec<Revision> {
        let changed = self.entries().filter(|&(kind, name, new)| {
            base.find(kind, name).is_none_or(|old| !Arc::ptr_eq(old, new) && old != new)
        });
        let changed = changed.map(|(kind, name, new)| (kind, name.clone(), Some(new.clone())));
        let gone = base.entries().filter(|(kind, name, _)| self.find(*kind, name).is_none());
        changed.chain(gone.map(|(kind, name, _)| (kind, name.clone(), None))).collect()
    }

    pub(super) fn revise(&mut self, (kind, name, definition): Revision) {
        let shelf = self.0.entry(kind).or_default();
        match definition {
            Some(definition) => shelf.insert(name, definition),
            None => shelf.remove(&name),
        };
        self.0.retain(|_, shelf| !shelf.is_empty());
    }

    pub(super) fn remove(&mut self, kind: Kind, name: &str) {
        self.revise((kind, name.into(), None));
    }

    /// Those whose kind meets `condition`.
    pub fn only(&self, condition: impl Fn(Kind) -> bool) -> Definitions {
        let mut chosen = self.clone();
        chosen.0.retain(|kind, _| condition(*kind));
        chosen
    }

    fn find(&self, kind: Kind, name: &str) -> Option<&Arc<Definition>> {
        self.0.get(&kind)?.get(name)
    }

    fn entries(&self) -> impl Iterator<Item = (Kind, &Arc<str>, &Arc<Definition>)> {
        self.0
            .iter()
            .flat_map(|(&kind, shelf)| shelf.iter().map(move |(name, it)| (kind, name, it)))
    }
}

impl Library for Definitions {
    fn pipeline(&self, name: &str) -> Option<&StoredPipeline> {
        self.get(name)
    }

    fn script(&self, id: &str) -> Option<&StoredScript> {
        self.get(id)
    }
}

impl ClusterState {
    /// `others` take the place of their namesakes.
    pub(super) fn overlay_definitions(&mut self, others: &Definitions) -> Result<()> {
        // All are in place before any is checked, since one template may need another.
        for revision in others.revisions_since(&Definitions::default()) {
            Arc::make_mut(&mut self.definitions).revise(revision);
        }
        others.entries().try_for_each(|(_, name, definition)| definition.check(name, self))
    }

    /// With its source, if it names a stored script.
    pub fn filled_in(&self, script: &Script) -> Result<Script> {
        script.filled_in(|id| self.definitions.get(id))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Define {
    pub name: String,
    pub definition: Definition,
    /// Refuses to replace one.
    pub must_be_new: bool,
}

impl MasterTask for Define {
    const NAME: &'static str = "cluster/define";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let (Define { name, definition, must_be_new }, kind) = (&self, self.definition.kind());
        index_name::validate_definition(kind, name)?;
        check_storable(definition)?;
        let is_new = state.definitions.find(kind, name).is_none();
        if *must_be_new && !is_new {
            let reason = format!("{} [{name}] already exists", kind.noun());
            return Err(Error::illegal_argument(reason));
        }
        if is_new && state.definitions.0.get(&kind).is_some_and(|it| it.len() >= MAX_DEFINITIONS) {
            let reason = format!("a cluster holds at most {MAX_DEFINITIONS} of [{}]", kind.noun());
            return Err(Error::illegal_argument(reason));
        }
        let revision = (kind, name.as_str().into(), Some(Arc::new(definition.clone())));
        Arc::make_mut(&mut state.definitions).revise(revision);
        definition.check(name, state)
    }
}

impl Definition {
    fn check(&self, name: &str, state: &ClusterState) -> Result<()> {
        match self {
            Definition::LegacyTemplate(template) => template.check(name),
            Definition::IndexTemplate(template) => template.check(name, state),
            Definition::ComponentTemplate(template) => template.check(name, state),
            // The others depend on nothing, and so the node that got the request has checked them.
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Undefine {
    pub kind: Kind,
    pub patterns: Vec<String>,
}

impl MasterTask for Undefine {
    const NAME: &'static str = "cluster/undefine";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let (kind, before) = (self.kind, state.definitions.clone());
        for pattern in &self.patterns {
            let names = before.0.get(&kind).into_iter().flat_map(BTreeMap::keys);
            let mut names = names.filter(|name| wildcard::matches(pattern, name)).peekable();
            if names.peek().is_none() && pattern != "*" {
                return Err(kind.missing(pattern));
            }
            for name in names {
                if let Some(user) = user_of(state, kind, name) {
                    let noun = kind.noun();
                    let reason = format!("{noun} [{name}] cannot be removed: {user} uses it");
                    return Err(Error::illegal_argument(reason));
                }
                Arc::make_mut(&mut state.definitions).remove(kind, name);
            }
        }
        Ok(())
    }
}

/// Something that could not go on without this definition.
fn user_of(state: &ClusterState, kind: Kind, name: &str) -> Option<String> {
    match kind {
        Kind::ComponentTemplate => (state.definitions.all::<IndexTemplate>())
            .find(|(_, template)| template.requires(name))
            .map(|(user, _)| format!("index template [{user}]")),
        Kind::IndexTemplate => (state.data_streams().into_keys())
            .find(|stream| state.template_for(stream).is_some_and(|(chosen, _)| chosen == name))
            .map(|stream| format!("data stream [{stream}]")),
        Kind::Pipeline => state.indices.values().find_map(|index| {
            let named = [&index.settings.default_pipeline, &index.settings.final_pipeline];
            let uses = named.into_iter().any(|pipeline| pipeline.as_deref() == Some(name));
            uses.then(|| format!("index [{}]", index.name))
        }),
        Kind::Repository => (state.restores().find(|(_, backup)| backup.repository == name))
            .map(|(index, _)| format!("the restore of index [{}]", index.name)),
        Kind::LegacyTemplate | Kind::Script | Kind::User | Kind::Role | Kind::ApiKey => None,
    }
}

/// For JSON of a user's choice that is to enter the state.
pub(super) fn check_storable(value: &impl Serialize) -> Result<()> {
    let json: Value = serde_json::to_value(value).expect("its keys are text");
    if json::depth(&json) <= MAX_DEPTH && json.to_string().len() <= MAX_BYTES {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "what is stored in the cluster's state may have 4mb and {MAX_DEPTH} levels at most"
    )))
}
