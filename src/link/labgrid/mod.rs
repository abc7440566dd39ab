//! `labgrid://`: the console of a place in a labgrid lab. All that concerns the lab goes through `labgrid-client`.

mod client;
mod console;
mod description;

use parking_lot::Mutex;

use super::{Link, rfc2217, socket};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::Settings;
pub use client::Client;
pub use description::Description;

#[derive(Debug, Clone)]
pub struct Place {
    pub name: String,
    pub client: Client,
    /// Its console is a plain TCP port, and not one of RFC 2217.
    is_raw: bool,
}

/// Callers with different environments still mean the same place.
impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Place {}

/// Our use of a place, from before its port opens until after that has closed.
pub struct Lease {
    pub place: Place,
    /// The console's rate, as the lab has it.
    pub baudrate: Option<u32>,
    /// Our "host/user", if we acquired it. A place that the user had acquired before stays theirs.
    acquired_as: Mutex<Option<String>>,
}

/// Every place of the coordinator.
pub async fn places(client: &Client) -> Result<Vec<Description>> {
    Ok(Description::all_in(&client.run(&["--verbose", "places"]).await?))
}

impl Place {
    pub(super) fn named(name: &str) -> Self {
        Self { name: name.into(), client: Client::default(), is_raw: false }
    }

    /// As one word, so that a name which begins with a dash is no option.
    fn option(&self) -> String {
        format!("--place={}", self.name)
    }

    async fn describe(&self) -> Result<Description> {
        let missing = || {
            let name = &self.name;
            Code::NoSuchPort.error(format!("labgrid has no place \"{name}\". List the ports to find its whole name."))
        };
        let shown = match self.client.run(&[&self.option(), "show"]).await {
            Err(error) if error.message.contains(" matches ") => return Err(missing()),
            shown => shown?,
        };
        // The client takes any part of a name, and so might pick another board. Under an alias, one place would be
        // two ports, and closing either would release both.
        Description::all_in(&shown).pop().filter(|place| place.name == self.name).ok_or_else(missing)
    }

    /// Acquires it, unless someone has. Whether they let us in shows when the console is opened.
    pub async fn lease(&self) -> Result<Lease> {
        let description = self.describe().await?;
        let console = description.console()?;
        let lease = Lease {
            place: Self { is_raw: console.is_raw, ..self.clone() },
            baudrate: if console.is_raw { None } else { console.baudrate },
            acquired_as: Mutex::default(),
        };
        lease.acquire_if_free(&description).await?;
        Ok(lease)
    }

    /// `state` is `on` or `off`.
    pub async fn switch_power(&self, state: &str) -> Result<()> {
        let switched = self.client.run(&[&self.option(), "power", state]).await;
        switched.map(drop).map_err(|error| Code::CommandFailed.error(error.message))
    }

    /// It never acquires the place, so one that was taken from us stays so.
    pub(super) async fn open(&self, settings: Settings) -> Result<Link> {
        let console = match console::start(&self.client, &self.option()).await {
            Err(error) if error.message.contains("is not acquired") => return Err(self.not_ours().await),
            console => console?,
        };
        let link = match self.is_raw {
            true => socket::open(&console.host, settings).await?,
            false => rfc2217::open(&console.host, settings).await?,
        };
        Ok(Link { reader: console.guard(link.reader), ..link })
    }

    async fn not_ours(&self) -> Error {
        let name = &self.name;
        match self.describe().await.map(|place| place.holder) {
            Ok(Some(holder)) => Code::Busy.error(format!(
                "The labgrid place {name} is held by {holder}. They can release it, or let you in with `labgrid-client allow`."
            )),
            Ok(None) => Code::Busy.error(format!("The labgrid place {name} was released. Connect again to acquire it.")),
            Err(error) => error,
        }
    }
}

impl Lease {
    async fn acquire_if_free(&self, description: &Description) -> Result<()> {
        if description.holder.is_some() {
            return Ok(());
        }
        if let Err(error) = self.place.client.run(&[&self.place.option(), "acquire"]).await {
            // Someone was quicker, or has reserved it.
            let is_taken = error.message.contains("already acquired") || error.message.contains("reserved");
            return Err(if is_taken { Code::Busy.error(error.message) } else { error });
        }
        let acquired = self.place.describe().await.map_err(|error| error.code.error(self.still_acquired(&error)))?;
        *self.acquired_as.lock() = acquired.holder;
        Ok(())
    }

    /// Acquires the place again if it has been released behind our back, as by a restart of the coordinator.
    pub async fn renew(&self) -> Result<()> {
        self.acquire_if_free(&self.place.describe().await?).await
    }

    /// Releases the place if we acquired it. Returns a warning if it is still ours.
    pub async fn end(&self) -> Option<String> {
        let holder = self.acquired_as.lock().take()?;
        // A plain `release` compares only the user, and would take the place from our namesake on another host.
        let error = self.place.client.run(&[&self.place.option(), "release-from", "--", &holder]).await.err()?;
        if error.message.contains("is not acquired") { None } else { Some(self.still_acquired(&error)) }
    }

    fn still_acquired(&self, cause: &Error) -> String {
        format!("The place {0} is still acquired; `labgrid-client -p {0} release` frees it. {cause}", self.place.name)
    }
}
