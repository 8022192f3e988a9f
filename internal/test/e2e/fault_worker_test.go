//go:build linux

package e2e

import (
	"syscall"
	"time"
)

func (j *pipelineJob) faults() (all []fault) {
	if j.shared {
		all = []fault{{"shared worker killed", 2, j.killShared}, {"shared worker frozen", 1, j.freezeShared}}
	} else {
		all = []fault{{"worker killed, --takeover", 10, j.kill}, {"worker killed, standby", 1, j.killForStandby}, {"worker frozen", 3, j.freeze}}
	}
	for _, w := range j.wires {
		all = append(all, w.faults(j, j.random)...)
	}
	all = append(all, fault{"ledger restored", 1, func() outcome { return j.restore(j.backupLedger) }})
	if j.out.backup != nil {
		all = append(all, fault{"sink restored", 1, func() outcome { return j.restore(j.out.backup) }})
	}
	if d := j.out.disk; d != nil && d.mounted {
		all = append(all, fault{"disk full, file sink", 6, func() outcome { return j.fillDisk(d, "no space left", func() {}) }})
	}
	if d := j.ledgerDisk; d != nil && d.mounted {
		// A write-ahead log that has room in it needs no more for many steps.
		shrinkLog := func() { _, _ = j.pipeline.ledger.Exec("PRAGMA wal_checkpoint(TRUNCATE)") }
		all = append(all, fault{"disk full, SQLite ledger", 4, func() outcome { return j.fillDisk(d, "disk", shrinkLog) }})
	}
	return all
}

// strike signals a worker, mostly during a step, and reports whether one is left pending.
func (j *pipelineJob) strike(worker *process, signal syscall.Signal) (inDoubt bool) {
	pauseBetween(j.random, 0, 2*waveEvery)
	if j.random.IntN(4) > 0 {
		// A step can be too short to be seen.
		for deadline := time.Now().Add(time.Second); !j.inDoubt() && time.Now().Before(deadline); {
			time.Sleep(2 * time.Millisecond)
		}
		pauseBetween(j.random, 0, 3*time.Millisecond)
	}
	worker.signal(signal)
	time.Sleep(30 * time.Millisecond) // what it has already sent takes effect
	return j.inDoubt()
}

func (j *pipelineJob) kill() outcome {
	inDoubt := j.strike(j.workers[0], syscall.SIGKILL)
	j.startWorkers()
	return timed(j, afterReturn, inDoubt)
}

func (j *pipelineJob) killForStandby() outcome {
	standby := j.pipeline.start("run")
	standby.until("it to stand by", func() bool { return mentions(standby.stderr.String(), "standing by") })
	inDoubt := j.strike(j.workers[0], syscall.SIGKILL)
	j.workers[0] = standby
	return timed(j, afterLapse, inDoubt)
}

func (j *pipelineJob) freeze() outcome {
	old := j.workers[0]
	o := outcome{inDoubt: j.strike(old, syscall.SIGSTOP), target: afterTimeout}
	j.startWorkers()
	began, arrived, successor := time.Now(), j.arrival(), j.workers[0]
	successor.until("it to take over, or to say why not", func() bool {
		if j.ledgerDisk != nil && mentions(successor.stderr.String(), "waiting for the write lock") {
			o.variant = ", holding SQLite: until the successor says so"
		}
		return o.variant != "" || arrived()
	})
	o.took = time.Since(began)
	old.signal(syscall.SIGCONT)
	old.exits(3).says("taken over")
	j.recovers()
	return o
}

func (j *pipelineJob) killShared() outcome {
	victim := j.random.IntN(len(j.workers))
	inDoubt := j.strike(j.workers[victim], syscall.SIGKILL)
	j.workers[victim] = j.pipeline.start("run")
	return timed(j, afterSession, inDoubt)
}

// freezeShared wakes a worker that is no longer a member. It joins again.
func (j *pipelineJob) freezeShared() outcome {
	victim := j.workers[j.random.IntN(len(j.workers))]
	o := timed(j, afterTimeout, j.strike(victim, syscall.SIGSTOP))
	victim.signal(syscall.SIGCONT)
	j.recovers()
	return o
}

func (j *pipelineJob) fillDisk(d *disk, complaint string, squeeze func()) outcome {
	worker := j.workers[0]
	logged := len(worker.stderr.String())
	free := d.fill(func() bool {
		worker.runs()
		complained := mentions(worker.stderr.String()[logged:], complaint)
		if !complained {
			squeeze()
		}
		return complained
	})
	pauseBetween(j.random, 0, 1500*time.Millisecond)
	inDoubt := j.inDoubt()
	free()
	return timed(j, afterReturn, inDoubt)
}

func (j *pipelineJob) backupLedger() (restore func()) {
	return j.pipeline.ledger.backup("reel_pipelines", "reel_positions", "reel_steps", "reel_ranges", "reel_workers")
}

// restore takes a backup, lets the job go on, and puts the backup back. Half of
// the backups are of a crash, as a snapshot of a running system is.
func (j *pipelineJob) restore(backup func() (restore func())) outcome {
	crash := j.random.IntN(2) == 0
	halt := func() bool {
		for _, worker := range j.workers {
			if crash {
				j.strike(worker, syscall.SIGKILL)
				<-worker.ended
			} else {
				worker.stop()
			}
		}
		return j.inDoubt()
	}
	halt()
	restore := backup()
	j.startWorkers()
	j.recovers()
	j.recovers() // the step that was just seen in the sink is now done in the ledger too
	halt()
	restore()
	inDoubt := j.inDoubt()
	j.pipeline.start("run", "--takeover").exits(1).says("restored from a backup", "reel reset --to-sink")
	j.run("reset", "--to-sink", "--yes")
	j.startWorkers()
	return timed(j, afterReturn, inDoubt)
}
