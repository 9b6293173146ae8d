//! What any caller may ask about themselves.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::caller;
use crate::action::{Access, Action, Context, Guard};
use crate::error::{Error, Result};
use crate::security::{Principal, Privileges};

const MAX_QUESTIONS: usize = 10_000;

pub(crate) struct WhoAmI;

impl Action for WhoAmI {
    const NAME: &'static str = "cluster:admin/xpack/security/user/authenticate";
    const ACCESS: Access = Access::Read;
    type Response = Arc<Principal>;

    fn authorize(&mut self, _: &Guard) -> Result<()> {
        Ok(())
    }

    async fn run(self, context: &Context) -> Result<Arc<Principal>> {
        caller(context).cloned()
    }
}

pub(crate) struct HasPrivileges {
    pub cluster: Vec<String>,
    /// Names or patterns, with privileges.
    pub indices: Vec<(Vec<String>, Vec<String>)>,
}

pub(crate) struct Holdings {
    pub user: String,
    pub cluster: BTreeMap<String, bool>,
    pub indices: BTreeMap<String, BTreeMap<String, bool>>,
}

impl Action for HasPrivileges {
    const NAME: &'static str = "cluster:admin/xpack/security/user/has_privileges";
    const ACCESS: Access = Access::Read;
    type Response = Holdings;

    fn authorize(&mut self, _: &Guard) -> Result<()> {
        Ok(())
    }

    async fn run(self, context: &Context) -> Result<Holdings> {
        let questions = self.indices.iter().map(|(names, asked)| names.len().max(1) * asked.len());
        if self.cluster.len() + questions.sum::<usize>() > MAX_QUESTIONS {
            return Err(Error::validation(format!("ask about {MAX_QUESTIONS} privileges at most")));
        }
        let caller = caller(context)?.clone();
        context.pools.search.try_run(move || self.answer_for(&caller)).await
    }
}

impl HasPrivileges {
    /// One pattern covers another if it matches the other's text, stars and all.
    fn answer_for(self, caller: &Principal) -> Result<Holdings> {
        let (mut cluster, mut indices) = (BTreeMap::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
        for privilege in self.cluster {
            let mut actions = Privileges::ON_CLUSTER.actions_of(&privilege)?;
            let is_held = actions.all(|action| caller.may_on_cluster(action));
            cluster.insert(privilege.clone(), is_held);
        }
        for (names, privileges) in self.indices {
            for privilege in privileges {
                let actions = Privileges::ON_INDICES.actions_of(&privilege)?;
                let permitted = Vec::from_iter(actions.map(|action| caller.permitted(action)));
                for name in &names {
                    let is_held = permitted.iter().all(|names| names.includes(name));
                    indices.entry(name.clone()).or_default().insert(privilege.clone(), is_held);
                }
            }
        }
        Ok(Holdings { user: caller.user.clone(), cluster, indices })
    }
}
