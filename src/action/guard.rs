//! The filter that refuses an action because of who asks for it.
//!
//! A name that a request spells out has to be permitted. A wildcard is not refused, but matches
//! only what is. That limit travels with the expression, so it holds on the master too, whatever
//! has been created meanwhile.

use std::sync::Arc;

use crate::cluster::{ClusterState, IndexExpression, resolve_date_math};
use crate::error::{Error, Result};
use crate::security::{Permitted, Principal, Privileges};

/// Answers for one caller and one action.
pub(crate) struct Guard<'a> {
    pub principal: &'a Principal,
    state: Arc<ClusterState>,
    action: &'static str,
    permitted: Permitted,
}

impl<'a> Guard<'a> {
    pub(super) fn new(
        principal: &'a Principal,
        state: Arc<ClusterState>,
        action: &'static str,
    ) -> Guard<'a> {
        Guard { principal, state, action, permitted: principal.permitted(action) }
    }

    /// For a part of the work that counts as another action.
    pub fn about(&self, action: &'static str) -> Guard<'a> {
        Guard::new(self.principal, self.state.clone(), action)
    }

    pub fn cluster(&self) -> Result<()> {
        let refusal = || self.principal.refusal(self.action, Privileges::ON_CLUSTER, None);
        self.principal.may_on_cluster(self.action).then_some(()).ok_or_else(refusal)
    }

    /// For an action that asks again for each of its items.
    pub fn some_index(&self) -> Result<()> {
        if self.permitted.is_nothing() { Err(self.refusal(None)) } else { Ok(()) }
    }

    /// An index, an alias or a data stream, which need not exist.
    pub fn name(&self, name: &str) -> Result<()> {
        let name = &*resolve_date_math(name)?;
        let is_permitted = match self.state.indices.get(name) {
            Some(index) => index.is_permitted_as(name, &self.permitted),
            None => self.permitted.includes(name),
        };
        if is_permitted { Ok(()) } else { Err(self.refusal(Some(name))) }
    }

    /// An index that was reached earlier, by a name that is no longer known.
    pub fn index_by_any_name(&self, name: &str) -> Result<()> {
        let aliases = self.state.indices.get(name).into_iter().flat_map(|it| it.aliases.keys());
        self.name(name).or_else(|refusal| {
            aliases.into_iter().any(|it| self.permitted.includes(it)).then_some(()).ok_or(refusal)
        })
    }

    pub fn indices(&self, expression: &mut IndexExpression) -> Result<()> {
        // Then a name that is not permitted is passed over, like one that does not exist.
        if !expression.options.ignore_unavailable {
            expression.plain_names().try_for_each(|name| self.name(name))?;
        }
        self.some_index()?;
        self.narrow(expression);
        Ok(())
    }

    /// Refuses nothing, but hides the names that are not permitted.
    pub fn narrow(&self, expression: &mut IndexExpression) {
        expression.permitted.narrow_to(self.permitted.clone());
    }

    fn refusal(&self, index: Option<&str>) -> Error {
        self.principal.refusal(self.action, Privileges::ON_INDICES, index)
    }
}
