package reel.feed;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class VectorsTest {
    static final Path VECTORS = Path.of("../vectors");

    List<String> lines;
    Feed feed;
    final List<String> seen = new ArrayList<>();

    static Stream<Path> vectors() throws IOException {
        return Files.walk(VECTORS).filter(path -> path.toString().endsWith(".txt"));
    }

    @ParameterizedTest
    @MethodSource("vectors")
    void follows(Path vector, @TempDir Path dir) throws Throwable {
        lines = Files.readAllLines(vector);
        feed = new Feed(Files.copy(vector, dir.resolve("vector")).toString()).binary(VECTORS.resolve("play").toString());
        for (var flags = List.of(marked("$").get(0).split(" ")).listIterator(2); flags.hasNext(); ) {
            switch (flags.next()) {
                case "--ranges" -> feed.ranges();
                case "--tasks" -> feed.tasks(Integer.parseInt(flags.next()));
                case "--until-empty" -> feed.untilEmpty();
                default -> feed.takeover();
            }
        }
        Executable run = () -> feed.run(this::onStep, this::onRewind);
        List<String> want = new ArrayList<>(marked("="));
        if (want.get(want.size() - 1).startsWith("= raises ")) {
            String message = assertThrows(Exception.class, run).getMessage();
            assertTrue(message.contains(want.remove(want.size() - 1).substring("= raises ".length())), message);
        } else {
            run.execute();
        }
        assertEquals(want, seen);
        assertEquals(marked("$>"), Files.readAllLines(dir.resolve("vector.heard")));
    }

    List<String> marked(String marks) {
        return lines.stream().filter(line -> marks.indexOf(line.charAt(0)) >= 0).toList();
    }

    static String nameOf(JsonNode record) {
        String key = record.get("key").asText();
        return !record.has("op") ? key
                : String.join(":", record.get("table").asText(), record.get("op").asText(), key, record.at("/before/id").asText("null"));
    }

    void onStep(Step step) throws IOException {
        String content = step.read()
                .map(read -> "read " + read.get("format").asText())
                .orElseGet(() -> "keys" + spaced(step.records().stream().map(VectorsTest::nameOf).toList()));
        body(step.number(), "step " + step.number() + ": count " + step.count(), step.ranges(), content);
    }

    void onRewind(Rewind rewind) throws IOException {
        String target = rewind.target().isPresent() ? Long.toString(rewind.target().getAsLong()) : "null";
        body(rewind.number(), (rewind.reset() ? "reset " : "rewind ") + rewind.number() + ": target " + target, rewind.ranges(),
                "supersedes" + spaced(rewind.supersedes()) + "; overlaps" + spaced(rewind.overlaps()));
    }

    void body(long number, String head, List<Range> ranges, String tail) throws IOException {
        String middle = ranges.stream().map(r -> r.partition() + " " + r.from() + ".." + r.until()).collect(Collectors.joining("; "));
        seen.add("= " + String.join("; ", head, middle, tail));
        if (lines.contains("fail " + number)) {
            throw new IOException("the body failed");
        } else if (lines.contains("stop " + number)) {
            feed.stop();
        }
    }

    static String spaced(List<?> values) {
        return values.stream().map(value -> " " + value).collect(Collectors.joining());
    }
}
