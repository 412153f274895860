"""The learner of a real-time run, as a program. Its streams are its standard input and output."""

import os
from contextlib import closing, suppress

from controllers.learning.live import learn_live
from controllers.learning.messages import Message, PipeStreams
from kiang.signs_of_life import signs_of_life
from kiang.training.lesson import Lesson
from vehicle.errors import KiangError

_LESSON_SECONDS = 60.0


def main() -> None:
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not get into the stream
    with signs_of_life(), closing(PipeStreams(*pipes)) as streams, suppress(EOFError):
        if message := streams.receive(_LESSON_SECONDS):
            try:
                apprentice, run = Lesson.parse(message.header, "the lesson").begin()
                path = learn_live(apprentice, streams, run)
                last_word = {"is": "done", "path": str(path), "interrupted": run.budget.interrupted}
            except (KiangError, OSError) as error:
                last_word = {"is": "error", "message": str(error)}
            streams.send(Message(last_word, {}))


if __name__ == "__main__":
    main()
