//! The programs that start others with fewer variables than they have, and how each is told to pass them on.

/// The program's names, and the way. `NAMES` stands for the variables' names.
const WAYS: &[(&[&str], &str)] = &[
    (&["sudo"], "run it with `sudo --preserve-env=NAMES`, or add them to env_keep in sudoers"),
    (&["doas"], "add them to setenv in doas.conf"),
    (&["su", "runuser"], "add `--whitelist-environment=NAMES` to that command, or leave out its `-`"),
    (&["sshd", "sshd-session"], "set them in /etc/environment, which sshd reads for each login"),
    (&["cron", "crond", "CRON"], "set them at the top of the crontab"),
    (&["tox"], "add them to pass_env in its configuration"),
    (&["ansible-playbook", "ansible"], "set them under `environment:` in the play"),
    (&["nginx"], "name each in an `env` line of nginx.conf"),
    (&["php-fpm"], "set clear_env = no in the pool's file"),
    (&["bazel"], "name each with --action_env and --repo_env"),
    (&["supervisord"], "set them in environment= of the program's section"),
];

/// How this program is made to pass these variables on, if that is known.
pub fn way_to_pass_on(program: &str, variables: &[String]) -> Option<String> {
    let (_, way) = WAYS.iter().find(|(names, _)| names.contains(&program))?;
    Some(way.replace("NAMES", &variables.join(",")))
}
