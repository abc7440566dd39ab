//! Names the frames that the page's Hex panel shows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::frames::codec::Format;
use crate::frames::frame_names::{FrameName, FrameProtocol, names_of};
use crate::ops::Call;

#[derive(Deserialize, JsonSchema)]
pub struct Runs {
    /// Whose bytes they are.
    port: String,
    protocol: FrameProtocol,
    /// Each is hex: bytes that came or went together.
    #[schemars(length(max = 2000))]
    runs: Vec<String>,
    is_sent: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Names {
    /// For each run, one for each frame in it.
    names: Vec<Vec<FrameName>>,
}

pub async fn name_frames(call: Call, Runs { port, protocol, runs, is_sent }: Runs) -> Result<Names> {
    call.registry.named(&call.caller, &port)?;
    let names = runs.iter().map(|hex| Ok(names_of(protocol, &Format::Hex.decode("runs", hex)?, is_sent == Some(true))));
    Ok(Names { names: names.collect::<Result<_>>()? })
}
