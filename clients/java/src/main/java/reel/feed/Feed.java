package reel.feed;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;

/** Takes the steps of a reel pipeline through {@code reel feed}, whose flags are its options. See docs/guides/feed.md. */
public final class Feed {
    /** The job's code for a step or a rewind. */
    @FunctionalInterface
    public interface Handler<T> {
        void handle(T event) throws Exception;
    }

    private static final int PROTOCOL = 1;

    private final String file;
    private final List<String> flags = new ArrayList<>();
    private final Map<String, String> env = new HashMap<>();
    private String binary = "reel";

    private volatile Reel running;
    // Each side sets its own flag before it reads the other's, so that either stop() hangs up, or the loop sees that it must.
    private volatile boolean stopped;
    private volatile boolean busy;

    /** Makes a feed of the pipeline file. */
    public Feed(String file) {
        this.file = file;
    }

    public Feed ranges() {
        return with("--ranges");
    }

    public Feed tasks(int tasks) {
        return with("--tasks").with(Integer.toString(tasks));
    }

    public Feed untilEmpty() {
        return with("--until-empty");
    }

    public Feed takeover() {
        return with("--takeover");
    }

    /** Says where reel is, if not on the PATH. */
    public Feed binary(String path) {
        binary = path;
        return this;
    }

    /** Sets a variable for reel, beside those of this process. */
    public Feed env(String name, String value) {
        env.put(name, value);
        return this;
    }

    private Feed with(String flag) {
        flags.add(flag);
        return this;
    }

    /** Is like {@link #run(Handler, Handler)}, for a job that has nothing to do about a rewind. */
    public void run(Handler<Step> onStep) throws Exception {
        run(onStep, rewind -> {});
    }

    /**
     * Calls a handler for each step and rewind, and acknowledges it on return. An exception from either ends the feed and
     * is passed on. The step then comes again in the next run.
     *
     * @throws FeedException if reel fails
     */
    public void run(Handler<Step> onStep, Handler<Rewind> onRewind) throws Exception {
        List<String> command = new ArrayList<>(List.of(binary, "feed"));
        command.addAll(flags);
        command.addAll(List.of("--", file));
        Reel reel = new Reel(command, env);
        running = reel;
        busy = false;
        boolean greeted = false;
        String error = null;
        int status;
        try {
            for (String line; !stopped && (line = reel.line()) != null; ) {
                JsonNode message = Json.parse(line);
                switch (message.path("type").asText()) {
                    case "hello" -> {
                        checkProtocol(message.path("protocol").asInt());
                        greeted = true;
                    }
                    case "step" -> {
                        List<String> lines = new ArrayList<>();
                        int records = message.get("records").asInt();
                        while (lines.size() < records && (line = reel.line()) != null) {
                            lines.add(line);
                        }
                        if (lines.size() == records) {
                            deliver(reel, message, onStep, new Step(message, lines));
                        }
                    }
                    case "rewind" -> deliver(reel, message, onRewind, rewind(message));
                    case "error" -> error = message.path("message").asText();
                    default -> throw new FeedException("reel sent a message of unknown type " + message.path("type"));
                }
            }
        } finally {
            status = reel.end();
        }
        if (!stopped && status != 0) {
            throw new FeedException(error != null ? error : "reel ended with status " + status, status);
        } else if (!stopped && !greeted) {
            throw new FeedException(binary + " ended without a greeting: is it reel?");
        }
    }

    /** Ends the feed for good, after the step in hand. Any thread may call it. */
    public void stop() {
        stopped = true;
        Reel reel = running;
        if (reel != null && !busy) {
            reel.hangUp();
        }
    }

    private <T> void deliver(Reel reel, JsonNode message, Handler<T> handler, T event) throws Exception {
        busy = true;
        if (!stopped) {
            handler.handle(event);
            reel.acknowledge(message.get("step").asLong());
        }
        busy = false;
    }

    private static void checkProtocol(int protocol) {
        if (protocol != PROTOCOL) {
            throw new FeedException(
                    "reel speaks protocol " + protocol + " and this client " + PROTOCOL + ": use the client that came with it");
        }
    }

    private static Rewind rewind(JsonNode message) {
        JsonNode target = message.get("target");
        return new Rewind(
                message.get("step").asLong(),
                target.isNull() ? OptionalLong.empty() : OptionalLong.of(target.asLong()),
                Json.ranges(message),
                Json.list(message.get("supersedes"), JsonNode::asLong),
                Json.list(message.get("overlaps"), JsonNode::asLong),
                message.path("reset").asBoolean());
    }
}
