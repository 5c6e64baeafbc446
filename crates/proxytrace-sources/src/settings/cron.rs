//! Parses `/etc/crontab`, `/etc/cron.d` and the users' tables, as cron does.
//!
//! A job gets the variables on the lines above it, and nothing of cron's own environment.
//!
//! ```text
//! https_proxy=http://proxy.example:3128
//! 0 3 * * * root no_proxy=localhost curl https://example.com
//! ```

use proxytrace_core::{
    event::{Consumer, ConsumerKind, Settings, Syntax},
    proxy::Purpose,
    text::file_name,
};

use super::{
    File, Files, RawAssignment, SettingsBuilder, at_most, is_set_aside, mention, offset_in, pam,
    unjudged::variable_sets_proxy, unquoted,
};

const SYSTEM_TABLE: &str = "/etc/crontab";
const SYSTEM_DIRECTORY: &str = "/etc/cron.d";
const USER_DIRECTORIES: [&str; 3] = ["/var/spool/cron/crontabs", "/var/spool/cron/tabs", "/var/spool/cron"];
/// How many jobs with a proxy of their own are kept, and how many without.
const MAX_JOBS: usize = 128;

struct Table {
    path: String,
    owner: Owner,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    /// Each job names its user after the schedule.
    System,
    User,
}

struct Job {
    line: u32,
    program: String,
    /// The assignments before its command, on its own line.
    found: Vec<RawAssignment>,
    /// The rest of its command sets a proxy too.
    has_other_proxy: bool,
}

/// What every job gets, and then each job.
pub fn read_all(files: &dyn Files) -> Vec<Settings> {
    let consumer = |name: String| Consumer { kind: ConsumerKind::CronJob, name, root: None };
    let mut common = SettingsBuilder::new(files);
    if uses_pam_env(&mut common)
        && let Some(file) = common.read(pam::PATH)
    {
        common.add(&file, Syntax::Pam, pam::parse(&file.text));
    }
    let mut all = Vec::new();
    let mut with_proxy = 0;
    let mut without_proxy = 0;
    for Table { path, owner } in tables(&mut common) {
        let Some(file) = common.read(&path) else { continue };
        let (found, jobs) = parse(&mut common, &file, owner);
        let last_job = jobs.last().map_or(0, |job| job.line);
        for job in jobs {
            if !job.has_other_proxy {
                common.mark_understood(&file, job.line..=job.line);
            }
            let of_table: Vec<RawAssignment> =
                found.iter().filter_map(|found| for_job(found, job.line, last_job)).collect();
            let has_proxy = !of_table.is_empty() || job.found.iter().any(is_about_proxy);
            let count = if has_proxy { &mut with_proxy } else { &mut without_proxy };
            *count += 1;
            if *count > MAX_JOBS && has_proxy {
                common.reject_file(
                    &file.path,
                    &format!("more than {MAX_JOBS} jobs have a proxy, and the rest were not read"),
                );
                break;
            }
            // A job without a proxy of its own has only what every job gets.
            if *count > MAX_JOBS {
                continue;
            }
            let mut builder = SettingsBuilder::new(files);
            builder.assignments.clone_from(&common.assignments);
            builder.add(&file, Syntax::Crontab, of_table.into_iter().chain(job.found));
            let settings = builder.finish(consumer(format!("{}:{}", file.path, job.line)));
            let place_to_add = Some((file.path.clone(), Syntax::Crontab));
            all.push(Settings { program: Some(job.program), place_to_add, ..settings });
        }
    }
    all.insert(0, common.finish(consumer("cron".to_owned())));
    all
}

/// Whether jobs get `/etc/environment`. Debian calls the PAM service `cron`, and others call it `crond`.
fn uses_pam_env(builder: &mut SettingsBuilder) -> bool {
    builder.read("/etc/pam.d/cron").is_some_and(|file| file.text.contains("pam_env"))
        || builder.read("/etc/pam.d/crond").is_some()
}

fn is_about_proxy(found: &RawAssignment) -> bool {
    Purpose::of(&found.name).is_some() || variable_sets_proxy(&found.name, &found.value)
}

/// The assignment as the job on line `job` gets it. A line between two jobs is meant for the second job, and a line
/// below all jobs is a mistake.
fn for_job(found: &RawAssignment, job: u32, last_job: u32) -> Option<RawAssignment> {
    if found.line > last_job {
        return Some(RawAssignment { dropped: Some("cron gives a job only the lines above it"), ..found.clone() });
    }
    if found.line < job { Some(found.clone()) } else { None }
}

fn tables(builder: &mut SettingsBuilder) -> Vec<Table> {
    let mut tables = vec![Table { path: SYSTEM_TABLE.to_owned(), owner: Owner::System }];
    for directory in [SYSTEM_DIRECTORY].into_iter().chain(USER_DIRECTORIES) {
        let owner = if directory == SYSTEM_DIRECTORY { Owner::System } else { Owner::User };
        let names = builder.list(directory).into_iter().filter(|name| !name.starts_with('.') && !is_set_aside(name));
        tables.extend(names.map(|name| Table { path: format!("{directory}/{name}"), owner }));
    }
    tables
}

/// The table's assignments that are about a proxy, and its jobs.
fn parse(builder: &mut SettingsBuilder, file: &File, owner: Owner) -> (Vec<RawAssignment>, Vec<Job>) {
    let mut found = Vec::new();
    let mut jobs = Vec::new();
    for (whole, line) in file.text.lines().zip(1..) {
        let content = whole.trim_ascii();
        if is_job(whole) {
            jobs.extend(job(whole, line, owner));
        } else if !content.starts_with('#')
            && let Some(assignment) = assignment(whole, content, line).filter(is_about_proxy)
        {
            builder.mark_understood(file, line..=line);
            found.push(assignment);
        }
    }
    (at_most(found, MAX_JOBS, &file.path, "proxy variables", &mut builder.problems), jobs)
}

/// Whether the line starts with a schedule.
pub(super) fn is_job(line: &str) -> bool {
    line.trim_ascii_start().starts_with(|c: char| c.is_ascii_digit() || c == '*' || c == '@')
}

/// Quotes around the whole value are removed. Nothing is expanded, and a `#` starts no comment.
fn assignment(whole: &str, text: &str, line: u32) -> Option<RawAssignment> {
    let (name, written) = text.split_once('=')?;
    let written = written.trim_ascii();
    let (name, dropped) = match name.strip_prefix("export ") {
        Some(name) => (name, Some("cron does not understand `export`")),
        None => (name, None),
    };
    let value = unquoted(written).to_owned();
    Some(RawAssignment { dropped, ..RawAssignment::in_line(name.trim_ascii(), value, whole, written, line) })
}

fn job(whole: &str, line: u32, owner: Owner) -> Option<Job> {
    let schedule_words = if whole.trim_ascii().starts_with('@') { 1 } else { 5 };
    let user_words = usize::from(owner == Owner::System);
    let mut found: Vec<RawAssignment> = Vec::new();
    for word in whole.split_ascii_whitespace().skip(schedule_words + user_words) {
        let Some(inline) = assignment(whole, word, line) else {
            // A value with a space in it would leave a piece of itself here.
            let may_be_piece = !found.is_empty() && whole.trim_ascii()[1..].contains(['@', '"', '\'', '\\', '`', '(']);
            let program = if may_be_piece { "" } else { plain_name(word) };
            let command = &whole[offset_in(whole, word)..];
            return Some(Job { line, program: program.to_owned(), found, has_other_proxy: mention::is_in(command) });
        };
        // A shell expands an assignment in the command.
        found.push(RawAssignment { uncertain: word.contains(['$', '`', '%', '\\']), ..inline });
    }
    None
}

/// Anything but a plain file name may be a secret.
fn plain_name(word: &str) -> &str {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "._-+/~$".contains(c));
    if is_plain { file_name(word) } else { "" }
}
