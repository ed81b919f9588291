//! What the two ends say to each other. All numbers are little-endian.

use bytemuck::{Pod, Zeroable};
use flexlite_runtime::executor::{MAX_INPUTS, MAX_OUTPUTS, Role};
use flexlite_runtime::kernels::farmhash;

/// The number of this protocol. Every later one must keep the [`Header`] and [`Kind::Refused`].
pub const PROTOCOL: u16 = 1;
/// The version of flexlite. A plan means something to one version only.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The most bytes that follow a header.
pub const MAX_PAYLOAD: usize = 2048;
/// The most operands of one step, with its parameters.
pub const MAX_OPERANDS: usize = MAX_INPUTS + 1 + MAX_OUTPUTS;

/// Room for a header, a payload and a serial line's checksum.
#[repr(align(4))]
pub struct Frame(pub [u8; size_of::<Header>() + MAX_PAYLOAD + 4]);

impl Default for Frame {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Frame {
    /// The header and the payload of a frame of this length.
    pub fn parts(&self, len: usize) -> Option<(Header, &[u8])> {
        let (header, payload) = self.0.get(..len)?.split_at_checked(size_of::<Header>())?;
        Some((bytemuck::pod_read_unaligned(header), payload))
    }
}

/// The start of every frame. A reply has its request's session and sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// [`PROTOCOL`].
    pub protocol: u16,
    /// A [`Kind`].
    pub kind: u16,
    /// What the host chose for its last [`Kind::Hello`].
    pub session: u32,
    /// One more for each new request. A request that is sent again keeps its number.
    pub sequence: u32,
    /// They depend on the kind.
    pub arguments: [u32; 2],
}

impl Header {
    /// What it is, if it is anything.
    #[inline]
    pub fn kind(&self) -> Option<Kind> {
        use Kind::*;
        [
            Hello, Kernels, Write, Read, Digest, Run, Done, Progress, Refused, Failed, Garbled,
            Stranger,
        ]
        .into_iter()
        .find(|&kind| kind as u16 == self.kind)
    }

    /// The header of a reply to this request.
    pub fn reply(&self, kind: Kind, argument: u32) -> Self {
        Self { protocol: PROTOCOL, kind: kind as u16, arguments: [argument, 0], ..*self }
    }
}

/// Requests, and from [`Done`](Self::Done) on, replies. An address is an offset in the server's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Starts a session. The payload is the host's [`VERSION`], and the reply an [`Identity`].
    Hello = 1,
    /// Asks for the [`digest`]s of the kernels' paths, from the index in the first argument on.
    Kernels,
    /// Stores the payload at an address.
    Write,
    /// Asks for the bytes at an address, with a length.
    Read,
    /// Asks for the [`digest`] of the bytes at an address, with a length.
    Digest,
    /// Runs the plan at an address, with a number of steps. The payload has how many steps go to
    /// one [`Progress`](Self::Progress), and then the addresses of the plan's [bases](Operand::base).
    /// A plan is the [`Identity::stamp`], and then each [`Step`].
    Run,
    /// The request has been carried out.
    Done = 0x80,
    /// This many steps have run.
    Progress,
    /// The request breaks a rule, which the payload tells.
    Refused,
    /// The kernel of this step gave the fault in the payload.
    Failed,
    /// A frame was damaged. This has no session and no sequence.
    Garbled,
    /// The request is not the session's next or last one, as after the server has been reset.
    Stranger,
}

/// What a server tells of itself. Texts are padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Identity {
    /// Its [`VERSION`].
    pub version: [u8; 32],
    /// The name of its instruction set.
    pub target: [u8; 16],
    /// The name of the board.
    pub name: [u8; 32],
    /// 1 if an emulator runs it.
    pub is_emulated: u32,
    /// The bytes that it has for weights, plans and tensors.
    pub memory: u32,
    /// The length of its kernel table.
    pub kernels: u32,
    /// A digest of its version, target and kernel table, which a plan for it starts with.
    pub stamp: u32,
}

/// A step of a plan. Its [`Operand`]s follow it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    /// An index into the server's kernel table.
    pub kernel: u16,
    /// How many operands follow.
    pub operands: u16,
}

/// Some bytes that a step reads or writes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Operand {
    /// What they are to the step: see [`Operand::role`].
    pub role: u16,
    /// Which of the addresses that came with [`Kind::Run`] the offset counts from.
    pub base: u16,
    /// Where they start.
    pub offset: u32,
    /// How many they are.
    pub len: u32,
}

impl Operand {
    /// The number for a role.
    pub fn number(role: Role) -> u16 {
        match role {
            Role::Input(position) => position.into(),
            Role::Params => MAX_INPUTS as u16,
            Role::Output(position) => MAX_INPUTS as u16 + 1 + u16::from(position),
        }
    }

    /// Inputs come first, then the parameters, then outputs.
    #[inline]
    pub fn role(&self) -> Option<Role> {
        match usize::from(self.role) {
            position @ ..MAX_INPUTS => Some(Role::Input(position as u8)),
            MAX_INPUTS => Some(Role::Params),
            number @ ..MAX_OPERANDS => Some(Role::Output((number - MAX_INPUTS - 1) as u8)),
            _ => None,
        }
    }
}

/// Stands for a kernel's path, or for weights that a server may have already.
pub fn digest(bytes: &[u8]) -> u64 {
    farmhash::fingerprint64(bytes)
}

/// As much of a text as fits a field of an [`Identity`].
pub fn padded<const N: usize>(text: &str) -> [u8; N] {
    let mut field = [0; N];
    field.iter_mut().zip(text.bytes()).for_each(|(to, from)| *to = from);
    field
}
