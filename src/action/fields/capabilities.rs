//! Compares the fields of several indices, from this node's cluster state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use crate::action::search::indices_that_may_match;
use crate::action::{Access, Action, Context, Guard};
use crate::cluster::{IndexExpression, IndexState};
use crate::error::Result;
use crate::mapping::Capabilities;
use crate::wildcard;

pub(crate) struct GetFieldCapabilities {
    pub indices: IndexExpression,
    /// A query. Indices of which no shard can match it are left out.
    pub index_filter: Option<Value>,
    pub patterns: Vec<String>,
    pub filters: Vec<FieldFilter>,
    /// If there are any, only fields of these types.
    pub types: Vec<String>,
    pub include_unmapped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FieldFilter {
    OnlyMetadata,
    NoMetadata,
    NoNested,
    NoMultiFields,
    NoParents,
}

pub(crate) struct FieldCapabilities {
    pub indices: Vec<String>,
    /// By name, and then by type.
    pub fields: BTreeMap<String, BTreeMap<&'static str, TypeCapabilities>>,
}

/// The indices in which a name has one type.
#[derive(Default)]
pub(crate) struct TypeCapabilities {
    pub indices: Vec<String>,
    pub non_searchable: Vec<String>,
    pub non_aggregatable: Vec<String>,
    pub is_metadata: bool,
    pub meta: BTreeMap<String, BTreeSet<String>>,
}

impl Action for GetFieldCapabilities {
    const NAME: &'static str = "indices:data/read/field_caps";
    const ACCESS: Access = Access::Read;
    type Response = FieldCapabilities;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.indices)
    }

    async fn run(mut self, context: &Context) -> Result<FieldCapabilities> {
        let mut indices = match self.index_filter.take() {
            Some(filter) => indices_that_may_match(context, self.indices.clone(), filter).await?,
            None => self.indices.resolve(&context.cluster.state())?,
        };
        indices.sort_by(|one, other| one.name.cmp(&other.name));
        context.pools.for_search("").try_run(move || Ok(self.compare(&indices))).await
    }
}

impl GetFieldCapabilities {
    fn compare(&self, indices: &[Arc<IndexState>]) -> FieldCapabilities {
        let mut fields = BTreeMap::<_, BTreeMap<_, TypeCapabilities>>::new();
        for index in indices {
            for field in self.selected(index) {
                let types = fields.entry(field.name.to_owned()).or_default();
                types.entry(field.type_name).or_default().add(&index.name, &field);
            }
        }
        let indices = Vec::from_iter(indices.iter().map(|index| index.name.to_string()));
        for types in fields.values_mut().filter(|_| self.include_unmapped) {
            let mapped = BTreeSet::from_iter(types.values().flat_map(|it| it.indices.clone()));
            for index in indices.iter().filter(|index| !mapped.contains(*index)) {
                types.entry("unmapped").or_default().add(index, &Capabilities::default());
            }
        }
        FieldCapabilities { indices, fields }
    }

    /// The fields that were asked for, and the objects that hold them.
    fn selected<'a>(&self, index: &'a IndexState) -> Vec<Capabilities<'a>> {
        let (objects, mut fields): (Vec<_>, Vec<_>) =
            index.mapping.capabilities().partition(|field| field.is_object);
        fields.retain(|field| self.wants(field));
        if !self.filters.contains(&FieldFilter::NoParents) {
            let names = fields.iter().map(|field| field.name);
            let parents =
                names.flat_map(|name| name.match_indices('.').map(|(end, _)| &name[..end]));
            let parents = BTreeSet::from_iter(parents);
            fields.extend(objects.into_iter().filter(|object| parents.contains(object.name)));
        }
        fields
    }

    fn wants(&self, field: &Capabilities<'_>) -> bool {
        let passes = |filter: &FieldFilter| match filter {
            FieldFilter::OnlyMetadata => field.is_metadata,
            FieldFilter::NoMetadata => !field.is_metadata,
            FieldFilter::NoNested => !field.is_in_nested,
            FieldFilter::NoMultiFields => !field.is_multi_field,
            FieldFilter::NoParents => true,
        };
        self.patterns.iter().any(|pattern| wildcard::matches(pattern, field.name))
            && self.filters.iter().all(passes)
            && (self.types.is_empty() || self.types.iter().any(|name| name == field.type_name))
    }
}

impl TypeCapabilities {
    fn add(&mut self, index: &str, field: &Capabilities<'_>) {
        self.indices.push(index.to_owned());
        self.non_searchable.extend((!field.is_searchable).then(|| index.to_owned()));
        self.non_aggregatable.extend((!field.is_aggregatable).then(|| index.to_owned()));
        self.is_metadata = field.is_metadata;
        for (key, value) in field.meta.into_iter().flatten() {
            self.meta.entry(key.clone()).or_default().insert(value.clone());
        }
    }
}
