"""Solves saved MPC problems with CasADi and IPOPT. `benchmarks.mpc_solve` runs it, in an environment of its own."""

import json
import sys
import time

import casadi
import numpy as np


def programme(fields, stages, shooting):
    """The nonlinear program, with the problem's numbers as parameters. Multiple shooting makes the states unknowns."""
    given = {name: casadi.SX.sym(name, values.shape[1]) for name, values in fields.items()}
    plan, states = casadi.SX.sym("plan", 2 * stages), casadi.SX.sym("states", 4, stages)
    x, y, heading, speed, step = 0, 0, 0, given["speed"], given["step"]
    before, last = given["earlier"][0], given["earlier"][1]
    errors, sideways, gaps, visited = [], [], [], []
    for k in range(stages):
        curvature, acceleration = plan[k], plan[stages + k]
        middle = speed + acceleration * step / 2
        turn = middle * step * curvature
        x, y = x + middle * step * casadi.cos(heading + turn / 2), y + middle * step * casadi.sin(heading + turn / 2)
        state = casadi.vertcat(x, y, heading + turn, speed + acceleration * step)
        visited.append(state)
        if shooting == "multiple":
            gaps.append(state - states[:, k])
            state = states[:, k]
        x, y, heading, speed = casadi.vertsplit(state)

        direction, bend, east, north = given["headings"][k], given["bends"][k], x - given["x"][k], y - given["y"][k]
        ahead = east * casadi.cos(direction) + north * casadi.sin(direction)
        left = north * casadi.cos(direction) - east * casadi.sin(direction)
        offset = (2 * left - bend * (ahead**2 + left**2)) / (1 + casadi.hypot(1 - bend * left, bend * ahead))
        weights = given["steering_weights"]
        errors += [
            given["offset_weight"] * offset + given["edge_weight"] * offset**3,
            given["heading_weight"] * (heading - direction - casadi.atan2(bend * ahead, 1 - bend * left)),
            given["speed_weight"] * (speed - given["speeds"][k]),
            given["acceleration_weight"] * acceleration,
            weights[k] * curvature,
            weights[stages + k] * (curvature - last),
            weights[2 * stages + k] * (curvature - 2 * last + before),
        ]
        sideways.append(middle**2 * curvature / given["grip"])
        before, last = last, curvature
    unknowns = casadi.vertcat(plan, casadi.vec(states)) if gaps else plan
    cost, parameters = casadi.sumsqr(casadi.vertcat(*errors)), casadi.vertcat(*given.values())
    return {"x": unknowns, "p": parameters, "f": cost, "g": casadi.vertcat(*sideways, *gaps)}, casadi.vertcat(*visited)


def main():
    fields = dict(np.load(sys.argv[1]))
    guesses, ours, low, high = (fields.pop(name) for name in ("guess", "plan", "low", "high"))
    stages, parameters = guesses.shape[1] // 2, np.hstack(list(fields.values()))
    single, visited = programme(fields, stages, "single")
    judge = casadi.Function("judge", [single["x"], single["p"]], [single["f"], single["g"], visited])
    judged = [judge(plan, numbers) for plan, numbers in zip(ours, parameters, strict=True)]
    results = {
        "our_costs": [float(row[0]) for row in judged],
        "our_grip": [np.abs(row[1].full()).max() for row in judged],
    }
    for shooting in ("single", "multiple"):
        options = {"print_time": False, "ipopt": {"print_level": 0, "sb": "yes"}}
        solver = casadi.nlpsol("solver", "ipopt", programme(fields, stages, shooting)[0], options)
        free = np.full(4 * stages if shooting == "multiple" else 0, np.inf)
        limit = np.r_[np.ones(stages), np.zeros(len(free))]
        seconds, costs = [], []
        for guess, numbers, least, most in zip(guesses, parameters, low, high, strict=True):
            start = np.r_[guess, judge(guess, numbers)[2].full().ravel()[: len(free)]]
            bounds = {"lbx": np.r_[least, -free], "ubx": np.r_[most, free], "lbg": -limit, "ubg": limit}
            started = time.process_time()
            found = solver(x0=start, p=numbers, **bounds)
            seconds.append(time.process_time() - started)
            costs.append(float(found["f"]))
        results[shooting] = {"seconds": seconds, "costs": costs}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
