package seawall

import "fmt"

// Override sets the top layer of the named command's settings, or with a zero Config lifts it. The
// command need not exist yet. A bad value changes nothing.
func (e *Engine) Override(name string, cfg Config) error {
	return e.change(func() ([]*Command, error) { return e.override(name, cfg) })
}

func (e *Engine) override(name string, cfg Config) ([]*Command, error) {
	if err := checkName(name); err != nil {
		return nil, fmt.Errorf("seawall: %w", err)
	}
	c, own := e.commands[name], new(Config)
	if c != nil {
		own = c.own
	}
	s, err := e.resolve(e.source, name, own, cfg)
	if err != nil {
		return nil, err
	}
	if e.overrides[name] = cfg; isZero(&cfg) {
		delete(e.overrides, name)
	}
	if c == nil {
		return nil, nil
	}
	c.reconfigure(s)
	return []*Command{c}, nil
}

// Force overrides the command's mode and keeps the rest of its override. The zero Mode lifts that.
func (c *Command) Force(mode Mode) error {
	e := c.engine
	return e.change(func() ([]*Command, error) {
		if c.removed.Load() {
			return nil, fmt.Errorf("seawall: %s: the command has been removed", c.name)
		}
		cfg := e.overrides[c.name]
		cfg.Mode = mode
		return e.override(c.name, cfg)
	})
}
