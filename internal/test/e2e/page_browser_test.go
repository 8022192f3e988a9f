package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/reel/reel/internal/test/testenv"
)

func TestBrowserFindsAndMendsABadStretch(t *testing.T) {
	t.Parallel()
	b, s := newBrowser(t), newShop(t)
	worker := s.start("run", "--http", "0", "--allow-changes")
	if s.wrongRows() != 100 {
		t.Fatalf("%d rows are wrong at the start", s.wrongRows())
	}
	b.visit(worker.url())
	b.sees("#heading", "orders", "Running")
	b.sees("header", "exactly once", "0 records")
	b.sees("#readout", "400 read", "380 written", "20 rejected")

	b.dragAcross("#chart rect.rejected")
	b.sees("#steps-title", "steps 16 to 25")
	b.click(`[aria-label="Step 17"]`)
	b.sees("#ranges", "160", "170")
	b.sees("#rejects", "no price list", `"id":165`)
	b.sees("#records", `"euros":161`)
	b.click("#transformed")
	b.sees("#records", `"cents":16100`)

	b.click("#redo")
	b.sees("#plan", "10 (16 to 25)", "Rows to replace", "--step 16..25")
	b.photograph("plan")
	if s.wrongRows() != 100 {
		t.Fatal("the plan has changed the table")
	}
	b.click("#apply")
	b.sees("#job", "Done: read 100, written 100, rejected 0")
	if wrong, rows := s.wrongRows(), len(s.warehouse.ids("orders")); wrong != 0 || rows != 400 {
		t.Errorf("after the redo the table has %d rows, and %d orders are wrong", rows, wrong)
	}
	b.until(`document.querySelector("#chart g.redo") && !document.querySelector("#chart rect.rejected")`)
	b.until(`!document.querySelector("#steps .alarm") && !document.querySelector("#rejects")`)
	b.photograph("mended")

	// A plan that no longer holds is refused, and one that does is marked.
	b.click("#undo")
	b.sees("#plan", "--to-step 15 --undo")
	s.save(goodTransform + " | .")
	b.click("#apply")
	b.sees("#job", "the pipeline file has changed", "Nothing was changed")
	b.sees("#outdated", "restart")
	b.click("#undo")
	b.sees("#plan", "runs the pipeline with another transform")
	s.save(goodTransform)
	b.click("#undo")
	b.click("#apply")
	b.sees("#job", "Done, as step")
	b.until(`document.querySelector("#chart g.rewind")`)
	b.sees("#steps", "undone by")
	worker.until("the orders to come again", func() bool { return s.wrongRows() == 0 })
	worker.stop()
	b.sees("#offline", "out of date")
}

func TestBrowserWorksByKeyboardAndShowsRecordsAsText(t *testing.T) {
	const markup, token = `<img src=x onerror=alert(1)><b>bold</b>`, "a-token-of-enough-length"
	t.Parallel()
	b, db := newBrowser(t), open(t, testenv.SQLite(t))
	db.exec(`CREATE TABLE item (id INTEGER PRIMARY KEY, note TEXT); INSERT INTO item VALUES
		(9007199254740993, '` + markup + `' || char(8238)), (9007199254740995, hex(zeroblob(9000))), (9007199254740997, 'c');
		CREATE TABLE copy (id INTEGER, note TEXT, _reel_step INTEGER)`)
	p := newPipeline(t, settings{"name": "<i>items</i> & ?", "source": db.table("item"), "sink": db.table("copy"), "on_reject": "keep",
		"transform": `if .note | startswith("<") then error(.note) end`, "step": settings{"records": 1}})
	p.drain()
	p.spreadSteps()
	ui := exec.Command(binary, "ui", p.file, "--http", "0")
	ui.Env = append(ui.Environ(), "REEL_HTTP_TOKEN="+token)
	b.resize(380, 700)
	b.prefer("dark")
	b.visit(strings.Replace(launch(t, ui).url(), "//", "//me:"+token+"@", 1))
	b.sees("#heading", p.name, "Not running")
	b.sees("#readout", "3 read")

	b.tabTo("#chart")
	b.do(chromedp.KeyEvent(kb.Home), chromedp.KeyEvent(kb.ArrowRight, chromedp.KeyModifiers(chromedp.ModifierShift)))
	b.sees("#steps-title", "steps 1 to 2")
	whole := b.sees("#period")
	b.do(chromedp.KeyEvent("+"))
	b.until(`document.querySelector("#period").innerText !== %q`, whole)
	b.do(chromedp.KeyEvent("-"))
	b.tabTo("#redo")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.sees("#plan", "--step 1..2", "--allow-changes")
	b.tabTo(`[aria-label="Step 1"]`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.sees("#ranges", "9007199254740993")
	b.sees("#rejects .alarm", markup+`\u202e`)
	b.sees("#records", `"id":9007199254740993`, markup+`\u202e`)
	b.photograph("narrow")
	b.tabTo(`[aria-label="Step 2"]`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.sees("#records", "(cut short)")

	if n := b.count("main img, main i, nav i, #step b, #apply"); n > 0 {
		t.Errorf("%d nodes are made of a record or a name, or are a button that should not be there", n)
	}
	if width := evaluate[int](b, "document.documentElement.scrollWidth"); width > 380 {
		t.Errorf("the page is %d wide, in a window of 380", width)
	}
	const background = "getComputedStyle(document.body).backgroundColor"
	dark := evaluate[string](b, background)
	b.prefer("light")
	b.until(background+" !== %q", dark)
}

func TestBrowserSaysWhatIsWrongWithEachPipeline(t *testing.T) {
	t.Parallel()
	b, source := newBrowser(t), open(t, testenv.SQLite(t))
	source.fill("item", 10)
	stalled := newPipeline(t, settings{"name": "stalled", "source": source.table("item"),
		"sink": settings{"url": "exec:", "command": []string{"sh", "-c", "cat >/dev/null; until [ -e go-on ]; do sleep 0.1; done"}}})
	broken := newPipeline(t, settings{"name": "broken", "source": source.table("item"), "transform": `error("no good")`, "sink": settings{"url": "stdout:"}})
	lost := newPipeline(t, settings{"name": "lost", "source": source.table("item"), "sink": settings{"url": "stdout:"},
		"ledger": fmt.Sprintf("postgres://reel:s3cret-word@%s/ops", hangingUp(t))})
	worker := stalled.start("run", broken.file, lost.file, "mysql://me:s3cret-word@db/\xff", "--http", "0")

	b.prefer("dark")
	b.visit(worker.url() + "?pipeline=stalled")
	b.sees("#reason", "Waits for the command sh to finish step 1")
	if text := b.sees("nav", "Waiting", "Failed", "no good", "ledger", "mysql://me@db"); strings.Contains(text, "s3cret") {
		t.Errorf("the page shows a password: %s", text)
	}
	b.until(`[...document.querySelectorAll("#chart rect.lag")].filter((bar) => bar.getBBox().height > 5).length > 5`)
	b.photograph("stalled")
	stalled.saveBeside("go-on", "")
	b.sees("#heading", "Running")
	b.visit(worker.url())
	b.sees("#heading", "Failed")
}

func TestBrowserShowsTheLagInsideAnOutage(t *testing.T) {
	t.Parallel()
	b, s := newBrowser(t), newShop(t)
	open(t, s.ledgerURL).exec(`UPDATE reel_steps SET committed_at = strftime('%Y-%m-%d %H:%M:%f', committed_at, '-10 hours') WHERE step <= 20;
		UPDATE reel_steps SET behind_ms = 36000000 WHERE step = 21`)
	b.visit(s.start("ui", "--http", "0").url() + "?pipeline=gone&steps=3..4")
	b.sees("#readout", "400 read")
	b.until(`location.search === "?pipeline=orders"`)
	b.tabTo("#chart")
	b.do(chromedp.KeyEvent("++"))
	b.sees("#readout", "no steps")
	b.until(`[...document.querySelectorAll("#chart rect.lag")].filter((bar) => bar.getBBox().height > 5).length > 5`)
}

// hangingUp returns the address of a server that ends each connection at once.
func hangingUp(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestBrowserMendsTheDemo(t *testing.T) {
	t.Parallel()
	b, demo := newBrowser(t), start(t, "demo", "--stay")
	b.visit(demo.url() + "?pipeline=payments")
	b.sees("#heading", "payments", "Running")
	const lastBar = `[...document.querySelectorAll("#chart rect.%s")].at(-1)?.getBBox().x`
	b.until(lastBar+" < "+lastBar, "rejected", "written")
	b.photograph("demo")
	// The chart moves on, so this types the steps.
	b.tabTo("#first")
	b.do(chromedp.KeyEvent("1\t" + regexp.MustCompile(`Last step \((\d+)`).FindStringSubmatch(b.sees("#figures"))[1]))
	b.click("#redo")
	b.click("#apply")
	b.sees("#job", "Done:", "rejected 0")
	b.until(`!document.querySelector("#chart rect.rejected")`)

	// The files of the story's pipelines are good for a plan too.
	b.visit(demo.url() + "?pipeline=load&steps=1..2")
	b.until(`document.querySelector("#chart g.rewind") && document.querySelector("#chart g.redo")`)
	b.click("#redo")
	b.sees("#plan", "6000")
	b.photograph("story")
	if told := demo.stop().stdout.String(); !slices.Contains(strings.Fields(told), demo.url()+",") {
		t.Errorf("the demo does not say where its page is:\n%s", told)
	}
}
