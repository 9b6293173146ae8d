//! What can be wrong with a plan that was edited by hand, or that has outlived a name in it.

use keelson::Settings;

use super::plan::{Action, Chore, Opening, Operation, Plan, Round};
use crate::host::FAULT_POINTS;

impl Plan {
    /// Why it can't be played. Such a run would otherwise pass for a bug in the node, or test less.
    pub(super) fn flaw(&self) -> Option<String> {
        let is_known = |name: &&String| FAULT_POINTS.iter().any(|(known, _)| known == name);
        if let Some(name) = self.fault_points.iter().find(|name| !is_known(name)) {
            return Some(format!("there is no fault point [{name}]"));
        }
        let refusal = |roles| {
            Settings::from_pairs([&format!("node.roles={roles}"), "discovery.seed_hosts=10.0.0.1"])
                .err()
        };
        if let Some(error) = self.nodes.iter().find_map(|node| refusal(&node.roles)) {
            return Some(error.to_string());
        }
        let has = |role| self.nodes.iter().any(|node| !node.is_spare && node.roles.contains(role));
        let mut named = self.rounds.iter().flat_map(Round::named_nodes);
        let needs = [
            (has("master") && has("data"), "a master node and a data node"),
            (
                named.all(|node| node < self.nodes.len()),
                "each node that joins, leaves or is drained",
            ),
            (self.nodes.iter().all(|node| node.clock.rate > 0), "clocks that run"),
            (self.longest_latency_ms > 0, "a latency above 0"),
            (!self.indices.is_empty(), "an index"),
            (
                self.ledger.is_some() || !self.rounds.iter().any(Round::uses_ledger),
                "the ledger that it uses",
            ),
        ];
        needs.iter().find(|(is_met, _)| !is_met).map(|(_, need)| format!("a plan needs {need}"))
    }
}

impl Round {
    fn uses_ledger(&self) -> bool {
        self.steps.iter().any(|step| {
            matches!(
                step.action,
                Action::User {
                    operation: Operation::Append | Operation::Annotate | Operation::LookThroughView,
                    ..
                } | Action::Operator(
                    Chore::RollOver { .. } | Chore::SwapView { .. } | Chore::RunTask(..)
                )
            )
        })
    }

    /// Elsewhere, a number only chooses among the nodes that are there.
    fn named_nodes(&self) -> impl Iterator<Item = usize> {
        let member = match self.opening {
            Some(Opening::Join(node) | Opening::Leave(node)) => Some(node),
            _ => None,
        };
        let drained = self.steps.iter().filter_map(|step| match step.action {
            Action::Operator(Chore::Drain { node, .. }) => Some(node),
            _ => None,
        });
        drained.chain(member)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flaw_is_named() {
        let flaw = |spoil: fn(&mut Plan)| {
            let mut plan = Plan::draw(0);
            spoil(&mut plan);
            plan.flaw().unwrap_or_default()
        };
        assert_eq!(flaw(|_| {}), "");
        assert!(flaw(|plan| plan.fault_points.push("typo".into())).contains("[typo]"));
        assert!(flaw(|plan| plan.nodes[0].roles = "mastr".into()).contains("mastr"));
        assert!(flaw(|plan| plan.nodes.clear()).contains("a master node"));
        assert!(flaw(|plan| plan.rounds[0].opening = Some(Opening::Join(9))).contains("joins"));
    }
}
