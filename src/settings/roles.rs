//! The parts that a node may play in its cluster.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// A node with none of these only coordinates requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Roles {
    /// May vote, and be elected master.
    pub master: bool,
    /// Hands the master's role on whenever it is elected.
    pub voting_only: bool,
    pub data: bool,
}

impl Default for Roles {
    fn default() -> Roles {
        Roles { master: true, voting_only: false, data: true }
    }
}

impl Roles {
    pub(super) fn parse(names: &[&str]) -> Result<Roles> {
        let mut roles = Roles { master: false, voting_only: false, data: false };
        for name in names {
            match *name {
                "master" | "cluster_manager" => roles.master = true,
                "voting_only" => roles.voting_only = true,
                "data" => roles.data = true,
                _ => {
                    return Err(Error::illegal_argument(
                        "the roles are [master], [voting_only] and [data]",
                    ));
                }
            }
        }
        if roles.voting_only && !roles.master {
            return Err(Error::illegal_argument("[voting_only] needs the role [master] too"));
        }
        Ok(roles)
    }

    /// As the REST API spells and orders them.
    pub fn names(self) -> Vec<&'static str> {
        let all = [(self.data, "data"), (self.master, "master"), (self.voting_only, "voting_only")];
        all.into_iter().filter_map(|(has, name)| has.then_some(name)).collect()
    }

    pub fn may_stay_master(self) -> bool {
        self.master && !self.voting_only
    }
}
