//! `serial_read` with `ports`: one wait on several consoles, and their new lines in the order of their times.

use std::time::{Duration, Instant};

use futures_util::future::select_all;

use super::{Read, Reading, search_start, wait};
use crate::base::error::{Error, Result};
use crate::console::Report;
use crate::console::conversation::Wire;
use crate::console::display::Place;
use crate::journal::event::CallKind;
use crate::ops::console::sifting::View;
use crate::ops::console::waiting::{self, check_ending};
use crate::ops::session::{News, Session, outcome};
use crate::ops::{Call, blocking, seconds};
use crate::wait::{Ending, Watch};

struct Listener<'a> {
    /// As the caller gave it.
    name: &'a str,
    session: Session,
    place: Place,
    watch: Option<Watch>,
}

impl Listener<'_> {
    async fn listen(&mut self, deadline: Instant) -> Result<()> {
        self.session.handle.outlasts_link = true;
        wait(&mut self.session.handle, &self.place, None, self.watch.as_mut(), deadline).await
    }

    async fn ending(&mut self) -> Option<Ending> {
        let ending = self.watch.as_mut()?.await_line_end(&mut self.session.handle).await.ok()??;
        let _ = self.session.handle.await_delayed_verdict().await;
        Some(ending)
    }

    /// Adds this port's news up to `end`, each piece under its name.
    fn tell(&self, end: Place, all: &mut News) {
        let News { mut alerts, warning, .. } = self.session.news(String::new(), end);
        alerts.iter_mut().for_each(|alert| alert.line.insert_str(0, &format!("[{}] ", self.name)));
        all.alerts.extend(alerts);
        all.warn(warning.map(|warning| format!("[{}] {warning}", self.name)).as_deref());
    }
}

fn listeners<'a>(call: &Call, request: &'a Read) -> Result<Vec<Listener<'a>>> {
    let mut all = Vec::<Listener>::new();
    for name in request.ports() {
        let session = Session::console(call, Some(name))?;
        if let Some(same) = all.iter().find(|other| other.session.handle.port.id == session.handle.port.id) {
            return Err(Error::invalid(format!("`ports` has one port twice, as {} and as {name}.", same.name)));
        }
        let told = session.reading();
        let (start, known_alerts) =
            session.handle.observer(|observer| search_start(observer, &told.place, told.alerts));
        let cues = request.options.cues(request.wait_for(), known_alerts)?;
        let watch = if cues.is_empty() { None } else { Some(waiting::arm(&session.handle, cues, Some(&start))) };
        all.push(Listener { name, session, place: told.place, watch });
    }
    Ok(all)
}

/// The result's `state` and `next` are those of the first port.
pub async fn read_ports(call: &Call, request: &Read, view: View) -> Result<Reading> {
    let (mut all, timeout) = (listeners(call, request)?, seconds(request.timeout, 0.0));
    call.find_subject(Some(all[0].name));
    let mut claims = Vec::new();
    if let Some(text) = request.wait_for().filter(|_| timeout > Duration::ZERO) {
        for Listener { session, .. } in &mut all {
            session.announce(CallKind::Wait, text);
            claims.push(session.handle.announce_wait(text));
        }
    }
    let result = gather(&mut all, request, view, timeout).await;
    all.iter().fold(result, |result, listener| listener.session.finish(result, None))
}

async fn gather(all: &mut [Listener<'_>], request: &Read, view: View, timeout: Duration) -> Result<Reading> {
    let deadline = Instant::now() + timeout;
    let (waited, first, _) = select_all(all.iter_mut().map(|listener| Box::pin(listener.listen(deadline)))).await;
    waited?;
    let mut ending = all[first].ending().await;
    // With no time to wait, the first port's turn is over before the others have been searched.
    for listener in all.iter_mut().filter(|listener| listener.watch.is_some()) {
        if ending.is_none() {
            listener.listen(deadline).await?;
            ending = listener.ending().await;
        }
    }
    for listener in all.iter_mut() {
        listener.session.await_reports().await;
    }
    // All are copied at one moment, so that no later read has a line that is older than one of these.
    let transcripts: Vec<_> = all.iter().map(|each| each.session.handle.port.transcript_since(&each.place)).collect();
    let ends: Vec<Place> = transcripts.iter().map(|transcript| transcript.end.clone()).collect();
    let lost = transcripts.iter().map(|transcript| transcript.lost).sum();
    let (output, sifted) = blocking(move || Ok(view.show(&transcripts))).await?;

    let (place, state) = (ends[0].clone(), all[0].session.state());
    let mut news = News { notable: output.notable, ..News::default() };
    all.iter().zip(ends).for_each(|(listener, end)| listener.tell(end, &mut news));
    let report = Report { output: output.text, omitted: output.omitted, state, place, ..Report::default() };
    let matched = request.wait_for().map(|_| ending == Some(Ending::Matched));
    let has_waited = ending.is_some() || matched.is_some();
    let failure = check_ending(ending.as_ref(), "wait_for", timeout, "").err().filter(|_| has_waited);
    outcome(Reading::new(report, news, matched, lost, sifted), failure)
}
