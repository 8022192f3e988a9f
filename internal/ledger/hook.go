package ledger

import "context"

// A Hook mirrors a pipeline's positions in another table of the ledger's database.
// Others may change that table, and it has the last word. Each method runs inside
// the ledger's transaction, so the two never disagree.
type Hook interface {
	// Start may change the start step that the history is about to begin with: the
	// positions of a new pipeline's step 0, or the number of a reset's step.
	Start(tx *Tx, start *Step) error
	// Reconcile turns what others have done to the table into a pending rewind, or
	// refuses it. It comes before anything moves the positions. With adopt, at a
	// worker's first claim, it may import steps, and asks to be called again by more.
	Reconcile(tx *Tx, adopt bool) (more bool, err error)
	// StepDone follows each step that has set the positions.
	StepDone(tx *Tx, s *Step) error
}

// HookWorker stands as the worker of the steps that a hook adds. It is stored.
const HookWorker = "kfk_offset"

// Attach gives the client the hook that open returns. open may look at the
// database, but the pipeline need not have an entry yet.
func (c *Client) Attach(ctx context.Context, open func(*Tx) (Hook, error)) error {
	return c.transact(ctx, &c.Ledger.dialect.Snapshot, func(tx *Tx) (err error) {
		c.hook, err = open(tx)
		return err
	})
}

// Reconcile is a claim's turn for the hook. It comes before settling, which may
// finish steps. It takes no transaction without a hook, and several to adopt much.
func (c *Client) Reconcile(ctx context.Context) error {
	for more := c.hook != nil; more; {
		if err := c.update(ctx, func(tx *Tx) (err error) {
			more, err = c.hook.Reconcile(tx, !c.adopted)
			return err
		}); err != nil {
			return err
		}
	}
	c.adopted = true
	return nil
}

func (tx *Tx) reconcile() (err error) {
	if hook := tx.client.hook; hook != nil {
		_, err = hook.Reconcile(tx, false)
	}
	return err
}

func (tx *Tx) stepDone(s *Step) error {
	if hook := tx.client.hook; hook != nil {
		return hook.StepDone(tx, s)
	}
	return nil
}
