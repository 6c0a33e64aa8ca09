//! The wire format: frames of `aelf`, a tag byte, a little-endian `u32` length and a body.
//!
//! A client sends [`Tag::Hello`] and one request, and reads frames up to the final one.
//! The frame and the first field of the hello never change, so that any two builds can
//! tell which of them is newer.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::home::beside_this_executable;

const MAGIC: &[u8; 4] = b"aelf";
pub const HEADER_BYTES: usize = 9;
/// Room for an import or export of a million memories.
pub const MAX_BODY_BYTES: usize = 1 << 30;

// aelf's own variables in a [`Hello`].
pub const NAMESPACE: &str = "AELF_NAMESPACE";
/// The agent that a hook was wired for, and the event, if its payload will not say.
pub const AGENT: &str = "AELF_AGENT";
pub const EVENT: &str = "AELF_EVENT";
/// The process that has started a hook or the MCP server.
pub const CLIENT_PID: &str = "AELF_CLIENT_PID";
/// A conversation and the folder that it was started in, where no agent's variable tells them.
pub const CONVERSATION: &str = "AELF_CONVERSATION";
pub const LAUNCH_DIR: &str = "AELF_LAUNCH_DIR";
/// The caller never speaks in the user's name.
pub const FROM_A_PROGRAM: &str = "AELF_FROM_A_PROGRAM";
/// One of the caller's streams is a terminal, as none of an agent's is.
pub const ON_A_TERMINAL: &str = "AELF_ON_A_TERMINAL";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Tag {
    Hello = b'H',
    /// A hook's standard input, untouched.
    Hook = b'K',
    /// An operation, as JSON.
    Operation = b'O',
    /// The hook has printed the answer, so its memories now count as shown.
    Printed = b'A',
    /// A line about work that is still going on.
    Progress = b'P',
    /// The output.
    Done = b'D',
    /// The output of an operation that found something wrong.
    Unwell = b'U',
    /// An error message.
    Failed = b'F',
    /// The sidecar is leaving, and did nothing: start the next one and ask again.
    Leaving = b'L',
}

impl Tag {
    fn from_byte(byte: u8) -> Option<Self> {
        use Tag::*;
        [Hello, Hook, Operation, Printed, Progress, Done, Unwell, Failed, Leaving]
            .into_iter()
            .find(|tag| *tag as u8 == byte)
    }
}

pub fn header(tag: Tag, length: usize) -> io::Result<[u8; HEADER_BYTES]> {
    let mut header = [tag as u8; HEADER_BYTES];
    header[..4].copy_from_slice(MAGIC);
    header[5..].copy_from_slice(&(within_limit(length)? as u32).to_le_bytes());
    Ok(header)
}

/// The tag, and the length of the body that follows.
pub fn parse_header(header: &[u8; HEADER_BYTES]) -> io::Result<(Tag, usize)> {
    let [_, _, _, _, tag, length @ ..] = *header;
    match Tag::from_byte(tag).filter(|_| header.starts_with(MAGIC)) {
        Some(tag) => Ok((tag, within_limit(u32::from_le_bytes(length) as usize)?)),
        None => Err(io::Error::new(io::ErrorKind::InvalidData, "not an aelf message")),
    }
}

fn within_limit(length: usize) -> io::Result<usize> {
    if length > MAX_BODY_BYTES {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "the message is over 1 GiB"));
    }
    Ok(length)
}

pub fn write_frame(mut to: impl Write, tag: Tag, body: &[u8]) -> io::Result<()> {
    to.write_all(&header(tag, body.len())?)?;
    to.write_all(body)
}

pub fn read_frame(mut from: impl Read) -> io::Result<(Tag, Vec<u8>)> {
    let mut header = [0; HEADER_BYTES];
    from.read_exact(&mut header)?;
    let (tag, length) = parse_header(&header)?;
    let mut body = vec![0; length];
    from.read_exact(&mut body)?;
    Ok((tag, body))
}

/// Orders installations: by version, then by when the `aelf` executable was written, so that
/// reinstalling the same version also replaces a running sidecar.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Build(Vec<u64>);

impl Build {
    pub fn of_this_installation() -> Self {
        let written = beside_this_executable("aelf")
            .and_then(|path| path.metadata()?.modified())
            .map_or(0, |time| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs());
        Self::parse(&format!("{}.{written}", env!("CARGO_PKG_VERSION")))
    }

    fn parse(text: &str) -> Self {
        Self(text.split('.').map(|number| number.parse().unwrap_or(0)).collect())
    }
}

/// Who is calling.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hello {
    pub build: Build,
    /// The forwarded variables that are set, and `PWD`.
    pub variables: BTreeMap<String, String>,
}

impl Hello {
    /// Of the environment, only the namespace and the variables in `forwarded` leave the client.
    pub fn of_this_process(forwarded: &[&[&str]]) -> Self {
        let names = forwarded.iter().copied().flatten().chain([&NAMESPACE]);
        let set = names.filter_map(|name| Some((*name, std::env::var(name).ok()?)));
        let cwd = std::env::current_dir().map(|dir| ("PWD", dir.to_string_lossy().into_owned()));
        let variables = set.chain(cwd).filter(|(_, value)| !value.is_empty());
        Self {
            build: Build::of_this_installation(),
            variables: variables.map(|(name, value)| (name.to_owned(), value)).collect(),
        }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.insert(name.to_owned(), value.to_string());
        self
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// The path in a variable, which may be relative to the caller's folder.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        Some(Path::new(self.variable("PWD").unwrap_or("/")).join(self.variable(name)?))
    }

    /// The build, then `NAME=value` fields, separated by NUL, which no variable can hold.
    pub fn encode(&self) -> Vec<u8> {
        let build: Vec<String> = self.build.0.iter().map(u64::to_string).collect();
        let mut fields = vec![build.join(".")];
        fields.extend(self.variables.iter().map(|(name, value)| format!("{name}={value}")));
        fields.join("\0").into_bytes()
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let mut fields = text.split('\0');
        let build = Build::parse(fields.next().unwrap_or_default());
        let pairs = fields.filter_map(|field| field.split_once('='));
        Self { build, variables: pairs.map(|(name, value)| (name.into(), value.into())).collect() }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_later_version_is_newer_whenever_it_was_installed() {
        assert!(Build::parse("0.10.0.5") > Build::parse("0.9.3.900"));
        assert!(Build::parse("0.9.3.901") > Build::parse("0.9.3.900"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_hello_survives_the_wire(
            variables in prop::collection::btree_map("[A-Z_]{1,9}", "[^\0]{0,30}", 0..5)
        ) {
            let hello = Hello { build: Build::parse("1.2.3.4"), variables };
            let mut wire = Vec::new();
            write_frame(&mut wire, Tag::Hello, &hello.encode())?;
            let (tag, body) = read_frame(wire.as_slice())?;
            prop_assert_eq!((tag, Hello::decode(&body)), (Tag::Hello, hello));
        }

        #[test]
        fn any_bytes_are_a_frame_or_an_error(tag: u8, length: u32, body: Vec<u8>, shift in 0..32u32) {
            let length = length >> shift;
            let wire = [&MAGIC[..], &[tag], &length.to_le_bytes(), &body].concat();
            let is_whole = Tag::from_byte(tag).is_some() && length as usize <= body.len();
            prop_assert_eq!(read_frame(wire.as_slice()).is_ok(), is_whole);
            Hello::decode(&body);
        }

        #[test]
        fn a_cut_frame_is_an_error(body: Vec<u8>, cut: prop::sample::Index) {
            let mut wire = Vec::new();
            write_frame(&mut wire, Tag::Done, &body)?;
            prop_assert!(read_frame(&wire[..cut.index(wire.len())]).is_err());
        }
    }
}
