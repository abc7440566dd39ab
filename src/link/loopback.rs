//! `loop://`: a loopback plug. TX goes to RX, RTS to CTS, and DTR to DSR and CD.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Control, Link, PIPE_BYTES};
use crate::base::error::Result;
use crate::base::line_settings::{Inputs, Outputs, Settings, Signal};

struct Plug(parking_lot::Mutex<Outputs>);

#[async_trait]
impl Control for Plug {
    async fn configure(&self, _: Settings) -> Result<()> {
        Ok(())
    }

    async fn set_signal(&self, signal: Signal, level: bool) -> Result<()> {
        self.0.lock().set(signal, level);
        Ok(())
    }

    async fn inputs(&self) -> Result<Inputs> {
        let Outputs { dtr, rts } = *self.0.lock();
        Ok(Inputs { cts: rts != Some(false), dsr: dtr != Some(false), cd: dtr != Some(false), ri: false })
    }
}

pub fn open() -> Link {
    let (writer, reader) = tokio_util::io::simplex::new(PIPE_BYTES);
    Link { reader: Box::new(reader), writer: Box::new(writer), control: Arc::new(Plug(Default::default())) }
}
