//! Reads the node as it is now, and who is probed on it.

use anyhow::{Result, ensure};
use proxytrace_core::{
    event::{Event, Overrides, Process, ProcessId, Syntax},
    probe::ProbeClient,
    text::printable,
};
use proxytrace_judge::{analysis::probe_clients, model::Model};
use proxytrace_linux::{
    node::process::{self, Running},
    probe::Place,
};
use proxytrace_sources::node::Survey;

use super::{choice::Choice, snapshot};

pub struct Consumers {
    pub events: Vec<Event>,
    pub model: Model,
    pub survey: Survey,
    pub clients: Vec<ProbeClient>,
    /// Where the chosen processes run.
    pub place: Option<Place>,
    /// The processes that the report is about. It is empty if that is all of them.
    pub chosen: Vec<ProcessId>,
    /// The chosen programs that cannot be probed, and why.
    pub omissions: Vec<String>,
}

impl Consumers {
    pub fn read(choice: &Choice, overrides: Overrides) -> Result<Self> {
        let mut collector = snapshot::collector(overrides)?;
        collector.survey().root.overlay.logins = Some(Default::default());
        collector.survey().notice_units_with(|line| line.syntax != Syntax::Manager && line.variable.url().is_some());
        let mut added = Vec::new();
        match choice {
            Choice::Everyone => collector.add_programs_of_units(),
            Choice::IdleUnit(name) => _ = collector.survey().notice_unit(Some(name), None),
            Choice::Running(programs) => {
                for running in [&programs.main].into_iter().chain(&programs.others) {
                    added.push((collector.add_process(running), running));
                }
            }
        }
        collector.snapshot(None);
        let mut events = collector.take_events();
        give_own_ids(&mut added, &mut events);
        let mut consumers = Self {
            model: events.iter().cloned().collect(),
            events,
            survey: collector.into_survey(),
            clients: Vec::new(),
            place: None,
            chosen: Vec::new(),
            omissions: Vec::new(),
        };
        match added.split_first() {
            Some(((id, main), others)) => consumers.choose_running(*id, main, others)?,
            None => consumers.choose_on_node(choice)?,
        }
        if !matches!(choice, Choice::Everyone) {
            consumers.chosen = consumers.clients.iter().map(|client| client.process.id).collect();
        }
        Ok(consumers)
    }

    fn choose_on_node(&mut self, choice: &Choice) -> Result<()> {
        ensure!(
            process::namespace(1, "net").is_none_or(|node| Some(node) == process::namespace(std::process::id(), "net")),
            "this process has another network than the node, so its routes would say nothing\nhelp: run it on the node, or set `hostNetwork: true`"
        );
        if let Choice::IdleUnit(name) = choice {
            self.clients = probe_clients::of_idle_unit(&self.model, name);
        } else {
            self.clients = probe_clients::all(&self.model);
        }
        Ok(())
    }

    fn choose_running(&mut self, id: ProcessId, main: &Running, others: &[(ProcessId, &Running)]) -> Result<()> {
        let place = Place::of(main, &self.survey.root)?;
        self.clients = probe_clients::of_process(&self.model, id);
        ensure!(
            knows_variables(&self.clients),
            "the variables of that process cannot be read whole\nhelp: use sudo, or choose one that has not overwritten them"
        );
        place.restrict_logins(&mut self.clients);
        for (id, running) in others {
            if let Err(reason) = self.add_other(*id, running, &place) {
                self.omissions.push(format!(
                    "{} (pid {}) was not probed: {reason}",
                    printable(&running.name),
                    running.pid
                ));
            }
        }
        self.place = Some(place);
        Ok(())
    }

    fn add_other(&mut self, id: ProcessId, running: &Running, main_place: &Place) -> Result<(), &'static str> {
        let place = Place::of(running, &self.survey.root).map_err(|_| "it has ended, or is out of reach")?;
        if !place.is_like(main_place) {
            return Err("it has a network or a resolver of its own, so give it to --pid");
        }
        let mut clients = probe_clients::of_process(&self.model, id);
        if !knows_variables(&clients) {
            return Err("its variables cannot be read whole");
        }
        // The unit's next start is that of its main program.
        clients.retain(ProbeClient::is_running);
        place.restrict_logins(&mut clients);
        for mut client in clients {
            if self.clients.iter().any(|other| other.label == client.label) {
                client.label += &format!(" with pid {}", running.pid);
            }
            self.clients.push(client);
        }
        Ok(())
    }
}

/// Without its variables, a process would pass for one that has no proxy.
fn knows_variables(clients: &[ProbeClient]) -> bool {
    clients.first().is_some_and(|own| own.process.environment.is_whole() || own.variables.has_proxy())
}

/// The collector gives one id to processes that differ only in their trust store, which a probe must keep apart.
fn give_own_ids(added: &mut [(ProcessId, &Running)], events: &mut Vec<Event>) {
    let mut taken = Vec::new();
    for (id, running) in added {
        let processes =
            || events.iter().filter_map(|event| if let Event::Process(own) = event { Some(own) } else { None });
        if taken.contains(id)
            && let Some(shared) = processes().find(|process| process.id == *id)
        {
            *id = processes().map(|process| process.id).max().unwrap_or(0) + 1;
            let own = Process { id: *id, pid: running.pid, started: running.started(), ..shared.clone() };
            events.push(Event::Process(own));
        }
        taken.push(*id);
    }
}
