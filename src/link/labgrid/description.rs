//! Reads what `labgrid-client` prints about a place. It has no other output than that for people.

use crate::base::error::{Code, Result};
use crate::base::pattern::fixed;

#[derive(Debug)]
pub struct Description {
    pub name: String,
    pub comment: String,
    /// As "host/user".
    pub holder: Option<String>,
    consoles: Vec<Console>,
}

#[derive(Debug)]
pub(super) struct Console {
    name: String,
    pub baudrate: Option<u32>,
    pub is_raw: bool,
}

impl Description {
    /// Each part begins with a line that is not indented: a place's, or that of one of its resources.
    pub(super) fn all_in(printed: &str) -> Vec<Self> {
        let mut places: Vec<Self> = Vec::new();
        for part in fixed!(r"(?m)^(\S.*):\n((?: .*\n?)*)").captures_iter(printed) {
            let (heading, body) = (&part[1], &part[2]);
            if let Some(name) = fixed!(r"^Place '(.*)'$").captures(heading) {
                places.push(Self::of(&name[1], body));
            } else if let Some(name) = fixed!(r" resource '(.*)' \(.*/NetworkSerialPort/").captures(heading)
                && let Some(place) = places.last_mut()
            {
                let baudrate = fixed!(r"'speed': ([1-9][0-9]*)").captures(body).and_then(|speed| speed[1].parse().ok());
                let is_raw = body.contains("'protocol': 'raw'");
                place.consoles.push(Console { name: name[1].to_owned(), baudrate, is_raw });
            }
        }
        places
    }

    fn of(name: &str, body: &str) -> Self {
        let field = |label: &str| body.lines().find_map(|line| line.strip_prefix(label)).unwrap_or_default();
        let holder = match field("  acquired: ") {
            "" | "None" => None,
            holder => Some(holder.to_owned()),
        };
        Self { name: name.into(), comment: field("  comment: ").into(), holder, consoles: Vec::new() }
    }

    /// The one that labgrid opens when it is not told which.
    pub(super) fn console(&self) -> Result<&Console> {
        let name = &self.name;
        match &self.consoles[..] {
            [only] => Ok(only),
            [] => Err(Code::NoSuchPort.error(format!("The labgrid place {name} has no serial port. Is its exporter running?"))),
            several => several.iter().find(|console| console.name == "default").ok_or_else(|| {
                Code::Config.error(format!(
                    "The labgrid place {name} has several serial ports. Name its console `default`, with `labgrid-client add-named-match`."
                ))
            }),
        }
    }
}
