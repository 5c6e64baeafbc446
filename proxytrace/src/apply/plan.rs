//! Makes the plan of `fix` from an audit, from a trace, or from the request for a proxy.

use anyhow::Result;
use proxytrace_core::{
    event::{Event, Mode, Options},
    proxy::Tool,
    target::Url,
    text::distinct,
};
use proxytrace_judge::{
    analysis::{gaps::Gap, plan::ProxyRequest},
    diagnose::Command,
    model::Model,
    repair::{
        self, MistakeRepairs, Obstacle, Repair, RepairKind, TrustObstacle,
        review::{self, RemainingFaults},
        trial,
    },
};
use proxytrace_sources::{node::Survey, settings::tools};

use super::{
    draft::Drafts,
    evidence, leftovers, old_login, password,
    restarts::Restarts,
    rights::Rights,
    store_update::StoreUpdate,
    trust::{TrustPlan, TrustRequest},
};

pub struct Plan {
    /// The audit of the node as it is.
    pub audit: Model,
    pub repairs: Vec<Repair>,
    pub drafts: Drafts,
    /// Where a fault could be hiding.
    pub gaps: Vec<Gap>,
    pub remaining: RemainingFaults,
    /// The outside hosts that daemons failed to reach in the trace.
    #[cfg_attr(not(feature = "node"), expect(dead_code, reason = "only a live node's proxy is tried"))]
    pub unreached: Vec<Url>,
    /// The part that `--ca` adds.
    pub trust: Option<TrustPlan>,
}

/// What `--proxy` asks for.
pub struct ProxyChange {
    pub request: ProxyRequest,
    /// The new proxy's `USER:PASSWORD`, percent-encoded.
    pub login: Option<String>,
}

impl Plan {
    /// Mends the mistakes of the trace, or else those of the audit. `audit` is of what `survey` reads.
    pub fn for_mistakes(survey: &mut Survey, rights: Rights, audit: Model, trace: Option<&Model>) -> Result<Self> {
        let judged = trace.unwrap_or(&audit);
        let MistakeRepairs { mut repairs, gaps } = repair::of_mistakes(judged);
        if let Some(trace) = trace {
            evidence::check_repairs(trace, &audit, survey, &mut repairs)?;
        }
        old_login::protect_logins(&survey.root, rights, &audit, &mut repairs);
        let mut drafts = Drafts::new(survey, &mut repairs);
        let mut remaining = RemainingFaults::default();
        if !drafts.files.is_empty() {
            let before = fault_titles(survey, judged);
            let after = drafts.view_after().look(survey, |survey| fault_titles(survey, judged));
            remaining = RemainingFaults::after_repairs(&repairs, &before, after);
        }
        let unreached = trace.map(trial::unreached_urls).unwrap_or_default();
        Ok(Self { audit, repairs, drafts, gaps, remaining, unreached, trust: None })
    }

    /// Sets the node up for a proxy, or moves it there. `choose` is shown every setting that could move.
    pub fn for_proxy(
        survey: &mut Survey,
        rights: Rights,
        mut audit: Model,
        choose: impl FnOnce(&Model) -> Result<ProxyChange>,
    ) -> Result<Self> {
        // Each of these files may still name the old proxy.
        let gaps = review::unread_files(&audit);
        // Only the files are set up, so the variables of this shell are left out.
        let overrides = audit.options.overrides.clone();
        audit.add(Event::Options(Options { mode: Mode::Audit, overrides, ..Options::default() }));
        for settings in survey.read_for_setup() {
            audit.add(Event::Settings(settings));
        }
        let ProxyChange { request, login } = choose(&audit)?;

        let mut repairs = repair::of_proxy_request(&audit, &request);
        let tools: Vec<Tool> = tools::all().collect();
        repair::leftovers::leave_unusable(&request.url, &tools, &mut repairs);
        old_login::protect_logins(&survey.root, rights, &audit, &mut repairs);
        if let Some(login) = &login {
            password::add_login(&survey.root, &audit, login, &mut repairs);
        }
        let mut drafts = Drafts::new(survey, &mut repairs);
        // A line that has the proxy already needs nothing, unless its daemon lacks it.
        repairs.retain(|repair| {
            !repair.is_automatic() || drafts.has_file_of(repair) || review::has_outdated_daemon(&audit, repair)
        });
        repairs.extend(leftovers::old_mentions(survey, rights, drafts.view_after(), &request.old));

        let is_for = |repair: &Repair, name: &str| repair.consumer.as_ref().is_some_and(|own| own.name == name);
        survey.forget_expected_runtime(|name| repairs.iter().any(|repair| is_for(repair, name)));
        let before = fault_titles(survey, &audit);
        let after = if drafts.files.is_empty() {
            before.clone()
        } else {
            drafts.view_after().look(survey, |survey| fault_titles(survey, &audit))
        };
        let remaining = RemainingFaults::after_new_proxy(&before, after);
        Ok(Self { audit, repairs, drafts, gaps, remaining, unreached: Vec::new(), trust: None })
    }

    /// Also makes every consumer trust these authorities.
    pub fn add_trust(&mut self, survey: &mut Survey, request: TrustRequest) {
        // A network that inspects TLS at its gateway needs no proxy.
        self.gaps.retain(|gap| *gap != Gap::NoProxy);
        let trust = TrustPlan::new(survey, &self.audit, &mut self.drafts, request);
        trust.add_repairs(survey, &mut self.drafts, &mut self.repairs);
        self.trust = Some(trust);
    }

    pub fn store_update(&self) -> Option<&StoreUpdate> {
        self.trust.as_ref()?.store_update.as_ref()
    }

    /// The repairs that give a consumer an authority, or restart it for one.
    pub fn trust_repairs(&self) -> impl Iterator<Item = &Repair> {
        self.repairs.iter().filter(|repair| repair.kind == RepairKind::Trust)
    }

    /// Whether a consumer could lack the authority unseen.
    pub fn has_unchecked_store(&self) -> bool {
        self.repairs.iter().any(|repair| matches!(repair.obstacle, Some(Obstacle::Trust(TrustObstacle::NotChecked(_)))))
    }

    /// What the user must run on the node after writing the files by hand.
    pub fn node_commands(&self) -> Vec<String> {
        let update = self.store_update().map(StoreUpdate::command);
        update.into_iter().chain(self.restarts().commands()).collect()
    }

    pub(super) fn automatic_repairs(&self) -> impl Iterator<Item = &Repair> {
        self.repairs.iter().filter(|repair| repair.is_automatic())
    }

    /// Whether a unit that the plan restarts runs with other values than its files have.
    pub fn has_outdated_unit(&self) -> bool {
        self.repairs.iter().any(|repair| review::has_outdated_daemon(&self.audit, repair))
    }

    pub fn restarts(&self) -> Restarts {
        let changed_paths = self.drafts.files.iter().flat_map(|draft| &draft.paths);
        Restarts::new(self.automatic_repairs().flat_map(Repair::units), changed_paths)
    }

    /// The commands that `fix` never runs itself.
    pub fn commands_for_user(&self) -> Vec<&Command> {
        distinct(self.automatic_repairs().flat_map(Repair::commands_for_user))
    }
}

fn fault_titles(survey: &Survey, judged: &Model) -> Vec<String> {
    review::fault_titles(judged, survey.read().settings)
}
