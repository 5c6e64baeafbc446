//! Recognises a client by the signs that its file in `clients/` lists.

use super::client::Client;

impl Client {
    /// The client in a file. `name` is what the program was started as, and `executable` is the file that this led to.
    pub fn from_executable(name: &str, executable: &str) -> Option<Self> {
        let is_sign = |sign: &String| match sign.split_once(' ') {
            Some((file, started_as)) => file == executable && started_as == name,
            None => matches(sign, executable),
        };
        Self::libraries().find(|client| client.library().found_by.executables.iter().any(is_sign))
    }

    /// The client that sends this User-Agent, if it is a known one.
    pub fn from_user_agent(agent: &str) -> Option<Self> {
        let product = agent.split(' ').next()?;
        let (name, version) = product.split_once('/').unwrap_or((product, ""));
        let is_sign = |sign: &String| match sign.split_once('/') {
            Some((own_name, own_version)) => own_name == name && matches(own_version, version),
            None => matches(sign, name),
        };
        let client = Self::libraries().find(|client| client.library().found_by.user_agents.iter().any(is_sign))?;
        Some(client.of_version(version.parse().ok()))
    }

    /// The text in the client's executable that its version follows.
    pub fn banner(self) -> Option<&'static str> {
        self.library().found_by.banner.as_deref()
    }
}

fn matches(sign: &str, text: &str) -> bool {
    match sign.strip_suffix('*') {
        Some(start) => text.starts_with(start),
        None => text == sign,
    }
}
