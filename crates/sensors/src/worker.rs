//! Work on a thread of its own, so that a driver that hangs holds up nothing else.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::Instant;

/// Answers one question at a time.
pub(crate) struct Worker<Q, A> {
    questions: Option<Sender<Q>>,
    answers: Receiver<A>,
    thread: Option<JoinHandle<()>>,
    /// Whether an answer is owed, and whether it is still wanted.
    is_busy: bool,
    is_awaited: bool,
}

impl<Q: Send + 'static, A: Send + 'static> Worker<Q, A> {
    pub fn start(mut answer: impl FnMut(Q) -> A + Send + 'static) -> Self {
        let ((questions, asked), (reply, answers)) = (mpsc::channel(), mpsc::channel());
        let work = move || drop(asked.into_iter().try_for_each(|question| reply.send(answer(question))));
        let thread = thread::Builder::new().name("sensor".into()).spawn(work).ok();
        Self { questions: Some(questions), answers, thread, is_busy: false, is_awaited: false }
    }

    /// Asks, unless it is still at an earlier question.
    pub fn ask(&mut self, question: Q) {
        self.is_awaited = (!self.is_busy || self.answers.try_recv().is_ok())
            && self.questions.as_ref().is_some_and(|questions| questions.send(question).is_ok());
        self.is_busy |= self.is_awaited;
    }

    /// The answer to what was just asked, if it comes in time.
    pub fn answer(&mut self, deadline: Instant) -> Option<A> {
        let time = deadline.saturating_duration_since(Instant::now());
        let answer = std::mem::take(&mut self.is_awaited).then(|| self.answers.recv_timeout(time).ok())??;
        self.is_busy = false;
        Some(answer)
    }
}

impl<Q, A> Drop for Worker<Q, A> {
    /// Lets the work clean up, unless it hangs.
    fn drop(&mut self) {
        self.questions = None;
        if let Some(thread) = self.thread.take().filter(|_| !self.is_busy) {
            let _ = thread.join();
        }
    }
}
