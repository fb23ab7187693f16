package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnyOrderIsReachedWithoutMovingTheFocus(t *testing.T) {
	p := openPage(t, servePage(t, newEngine(t)))
	assert.Empty(t, evaluate[[]int](p, `import("./assets/arrange.js").then(({ arrange }) => {
		let seed = 1;
		const random = (n) => (seed = (seed * 48271) % 2147483647) % n;
		const parent = document.body.appendChild(document.createElement("div"));
		return [...Array(500).keys()].filter((round) => {
			const wanted = [...parent.children];
			if (round % 10 === 0) wanted.push(document.createElement("button"));
			parent.children[random(wanted.length + 5)]?.focus();
			for (let moves = random(20); moves > 0; moves--) wanted.splice(random(wanted.length), 0, ...wanted.splice(random(wanted.length), 1));
			const focused = document.activeElement;
			arrange(parent, wanted);
			return document.activeElement !== focused || wanted.some((element, i) => element !== parent.children[i]);
		});
	})`), "the rounds that went wrong")
}

func TestSearchFindsAStateHoweverItIsSpelled(t *testing.T) {
	p := openPage(t, servePage(t, newEngine(t)))
	for _, search := range []string{"half-open", "half_open", "Half open"} {
		assert.Equal(t, []string{"half_open"}, evaluate[[]string](p,
			`import("./assets/order.js").then(({ matching }) => matching(["open", "half_open"], "`+search+`", (state) => [state]))`))
	}
}

func TestACircuitThatHasRecoveredIsNotSaidToFailItsCallers(t *testing.T) {
	p := openPage(t, servePage(t, newEngine(t)))
	for ramp, want := range map[string]string{"0": "It closed.", "0.5": "It closed. Callers are getting errors."} {
		assert.Equal(t, want, evaluate[string](p, `import("./assets/condition.js").then(({ tell }) => tell({ state: "closed", offered: 180, lost: 160,
			ramp_share: `+ramp+`, rolling: { error_returned: 160 }, condition: { problem: "recovering", why: "it closed" } }, { time: 0 }))`))
	}
}

func TestNumbersReadWellAtTheEdgesOfTheirUnits(t *testing.T) {
	p := openPage(t, servePage(t, newEngine(t)))
	for call, want := range map[string]string{
		"percent(49.99)": "49%", "percent(100 * 29 / 100)": "29%", "percent(0.001)": "<0.1%", "percent(0 / 0)": "–",
		"latency(0.000042)": "42 µs", "latency(0.0009999)": "1 ms", "latency(0.99999)": "1 s", "latency(undefined)": "–",
		"amount(0.25)": "0.25", "amount(1234567)": "1.23M", "span(-5000)": "0 s", "span(5400000)": "1 h 30 min",
	} {
		assert.Equal(t, want, evaluate[string](p, `import("./assets/format.js").then((format) => format.`+call+`)`), call)
	}
}
