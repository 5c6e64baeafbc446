//! Finds struct members in the kernel's BTF.
//!
//! It only indexes where each type starts. Libraries that build every type take longer than the
//! rest of start-up together.

use std::collections::HashMap;

/// Where the kernel describes its own types.
pub const BTF: &str = "/sys/kernel/btf/vmlinux";
const MAGIC: u32 = 0xeb9f;
const TYPE_HEADER: usize = 12;
const MEMBER: usize = 12;

mod kind {
    pub const INT: u32 = 1;
    pub const ARRAY: u32 = 3;
    pub const STRUCT: u32 = 4;
    pub const UNION: u32 = 5;
    pub const ENUM: u32 = 6;
    pub const TYPEDEF: u32 = 8;
    pub const RESTRICT: u32 = 11;
    pub const FUNC_PROTO: u32 = 13;
    pub const VAR: u32 = 14;
    pub const DATASEC: u32 = 15;
    pub const DECL_TAG: u32 = 17;
    pub const TYPE_TAG: u32 = 18;
    pub const ENUM64: u32 = 19;
}

struct Member {
    /// The offset in the outer type.
    bits: u32,
    type_id: u32,
}

#[derive(Default)]
pub struct Layout<'a> {
    types: Vec<&'a [u8]>,
    strings: &'a [u8],
    structs: HashMap<&'a [u8], u32>,
}

impl<'a> Layout<'a> {
    pub fn parse(btf: &'a [u8]) -> Option<Self> {
        if word(btf, 0)? & 0xffff != MAGIC {
            return None;
        }
        let body = btf.get(word(btf, 4)? as usize..)?;
        let section = |at| body.get(word(btf, at)? as usize..)?.get(..word(btf, at + 4)? as usize);
        let mut layout = Self { types: vec![&[]], strings: section(16)?, structs: HashMap::new() };
        let mut rest = section(8)?;
        while !rest.is_empty() {
            let members = (word(rest, 4)? & 0xffff) as usize;
            let extra = match kind_of(rest)? {
                kind::INT | kind::VAR | kind::DECL_TAG => 4,
                kind::ARRAY => 12,
                kind::STRUCT | kind::UNION | kind::DATASEC | kind::ENUM64 => members * MEMBER,
                kind::ENUM | kind::FUNC_PROTO => members * 8,
                _ => 0,
            };
            let (record, after) = rest.split_at_checked(TYPE_HEADER + extra)?;
            if kind_of(record)? == kind::STRUCT {
                let name = layout.name(word(record, 0)?)?;
                layout.structs.entry(name).or_insert(layout.types.len() as u32);
            }
            layout.types.push(record);
            rest = after;
        }
        Some(layout)
    }

    /// The byte offset of `struct.member.member`.
    pub fn offset(&self, path: &str) -> Option<u32> {
        let mut names = path.split('.');
        let mut id = *self.structs.get(names.next()?.as_bytes())?;
        let mut bits = 0;
        for name in names {
            let member = self.member(id, name)?;
            bits += member.bits;
            id = member.type_id;
        }
        Some(bits / 8)
    }

    /// Whether a program can be given this tracepoint's arguments with their types.
    pub fn has_tracepoint(&self, name: &str) -> bool {
        let wanted = format!("btf_trace_{name}");
        let mut typedefs = self.types.iter().filter(|record| kind_of(record) == Some(kind::TYPEDEF));
        typedefs.any(|record| word(record, 0).and_then(|at| self.name(at)) == Some(wanted.as_bytes()))
    }

    /// Finds a member of the type `id`, looking inside anonymous members too.
    fn member(&self, id: u32, name: &str) -> Option<Member> {
        let record = self.types.get(id as usize)?;
        match kind_of(record)? {
            kind::TYPEDEF..=kind::RESTRICT | kind::TYPE_TAG => self.member(word(record, 8)?, name),
            kind::STRUCT | kind::UNION => record[TYPE_HEADER..].chunks_exact(MEMBER).find_map(|member| {
                // The top byte is a bit field's width.
                let bits = word(member, 8)? & 0x00ff_ffff;
                let type_id = word(member, 4)?;
                match self.name(word(member, 0)?)? {
                    [] => self.member(type_id, name).map(|inner| Member { bits: bits + inner.bits, ..inner }),
                    own if own == name.as_bytes() => Some(Member { bits, type_id }),
                    _ => None,
                }
            }),
            _ => None,
        }
    }

    fn name(&self, at: u32) -> Option<&'a [u8]> {
        self.strings.get(at as usize..)?.split(|byte| *byte == 0).next()
    }
}

fn kind_of(record: &[u8]) -> Option<u32> {
    Some(word(record, 4)? >> 24 & 0x1f)
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}
