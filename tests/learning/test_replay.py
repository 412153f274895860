import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from controllers.learning.experience import Experience
from controllers.learning.replay import ReplayBuffer

GAMMA = 0.9
GOING, CUT_SHORT, FAILED = range(3)


@st.composite
def drives(draw):
    """How each moment of each car ends [moments, cars]."""
    cars = draw(st.integers(1, 3))
    ending = st.sampled_from([GOING, GOING, GOING, CUT_SHORT, FAILED])
    return np.array(draw(st.lists(st.lists(ending, min_size=cars, max_size=cars), min_size=1, max_size=40)))


def reward_at(moment, car):
    return 1.0 + moment + 100 * car


def filled(endings, rows, steps):
    """A moment's inputs are its number and its car."""
    cars = np.arange(endings.shape[1])
    buffer = ReplayBuffer(rows * len(cars), steps, GAMMA)
    for number, ending in enumerate(endings):
        place = np.column_stack([np.full(len(cars), number), cars]).astype(np.float32)
        reward = reward_at(number, cars).astype(np.float32)
        buffer.add(Experience(place, -place, 2 * place, reward, ending == FAILED, ending != GOING))
    return buffer


@given(drives(), st.integers(10, 50), st.integers(1, 5))
def test_a_transition_sums_one_cars_rewards_up_to_the_end_of_its_episode(endings, rows, steps):
    buffer, oldest = filled(endings, rows, steps), max(len(endings) - rows, 0)
    starts = np.argwhere(endings[oldest : max(len(endings) - steps, 0)] == GOING) + np.array([oldest, 0])
    assert buffer.can_sample() == bool(len(starts))
    if not len(starts):
        return
    sample = buffer.sample(3000, np.random.default_rng(0))
    places, examples = np.unique(sample.inputs.astype(int), axis=0, return_index=True)
    assert places.tolist() == starts.tolist()
    for (start, car), i in zip(places, examples, strict=True):
        end = next((end for end in range(start + 1, start + steps) if endings[end, car] != GOING), start + steps)
        earned = sum(GAMMA**k * reward_at(start + 1 + k, car) for k in range(end - start))
        assert np.isclose(sample.reward[i], earned)
        assert np.isclose(sample.discount[i], 0 if endings[end, car] == FAILED else GAMMA ** (end - start))
        assert sample.next_inputs[i].tolist() == (-sample.next_truth[i]).tolist() == [end, car]
        assert sample.action[i].tolist() == (-2 * sample.truth[i]).tolist() == [2 * start, 2 * car]


@given(drives(), st.integers(10, 50))
def test_a_restored_buffer_holds_the_same_moments_and_ends_their_drives(endings, rows):
    restored = ReplayBuffer(rows * endings.shape[1], 3, GAMMA)
    restored.load_state(filled(endings, rows, 3).state())
    state = restored.state()
    assert state["inputs"][:, 0, 0].tolist() == list(range(len(endings)))[-rows:]
    assert np.array_equal(state["failed"], endings[-rows:] == FAILED)
    assert state["ended"][-1].all()
