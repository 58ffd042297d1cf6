import java.io.DataOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.Queue;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jacoco.agent.rt.RT;

/**
 * An agent beside JaCoCo's. It writes JaCoCo's data down whenever that has changed, and notes
 * where the service's own classes come from.
 */
public class WafpSampler implements ClassFileTransformer, Runnable {
    private static final int INTERVAL_MS = 500;

    private final File folder = new File(System.getenv("WAFP_COVERAGE_DIR"));
    private final String[] own = System.getenv("WAFP_COVERAGE_OWN").split(":");
    private final String id = UUID.randomUUID().toString();
    private final File heartbeat = new File(folder, id + ".alive");
    private final Set<String> locations = ConcurrentHashMap.newKeySet();
    private final Queue<String> newLocations = new ConcurrentLinkedQueue<>();
    private byte[] previous;

    public static void premain(String options, Instrumentation instrumentation) {
        if (System.getenv("WAFP_COVERAGE_DIR") == null) {
            return;
        }
        WafpSampler sampler = new WafpSampler();
        instrumentation.addTransformer(sampler);
        Thread thread = new Thread(sampler, "wafp-coverage");
        thread.setDaemon(true);
        thread.start();
        Runtime.getRuntime().addShutdownHook(new Thread(sampler::sampleLast));
    }

    /** Whether the class, such as `com/shop/Cart$1`, is or lies in one of `own`. */
    static boolean isOwn(String[] own, String className) {
        for (String name : own) {
            String path = name.replace('.', '/');
            if (className.equals(path) || className.startsWith(path + "/") || className.startsWith(path + "$")) {
                return true;
            }
        }
        return false;
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        CodeSource source = domain == null ? null : domain.getCodeSource();
        if (name != null && source != null && source.getLocation() != null && isOwn(own, name)) {
            String location = source.getLocation().toString();
            if (locations.add(location)) {
                newLocations.add(location);
            }
        }
        return null;
    }

    @Override
    public void run() {
        try {
            heartbeat.createNewFile();
            while (true) {
                sample();
                Thread.sleep(INTERVAL_MS);
            }
        } catch (IOException | InterruptedException error) {
            fail(error);
        }
    }

    private void sampleLast() {
        sample();
        heartbeat.delete();
    }

    /** Afterwards, the heartbeat's time is one before which every hit has been written. */
    private synchronized void sample() {
        long began = System.currentTimeMillis();
        try {
            byte[] data = RT.getAgent().getExecutionData(false);
            long taken = System.currentTimeMillis();
            noteLocations();
            if (!locations.isEmpty() && hasChanged(data)) {
                File file = new File(folder, id + ".dumps");
                try (DataOutputStream dumps = new DataOutputStream(new FileOutputStream(file, true))) {
                    dumps.writeLong(taken);
                    dumps.writeInt(data.length);
                    dumps.write(data);
                }
                previous = data;
            }
            heartbeat.setLastModified(began);
        } catch (IOException | RuntimeException error) {
            fail(error);
        } catch (OutOfMemoryError error) {
            // The data is never reset, so the next sample has these hits too.
        }
    }

    /** The data begins with a header of 5 bytes, and a session whose last 8 bytes are the time. */
    private boolean hasChanged(byte[] data) {
        if (previous == null) {
            return true;
        }
        int sessionNameLength = (data[6] & 0xff) << 8 | data[7] & 0xff;
        int time = 8 + sessionNameLength + 8;
        System.arraycopy(data, time, previous, time, 8);
        return !Arrays.equals(data, previous);
    }

    private void noteLocations() throws IOException {
        for (String location; (location = newLocations.poll()) != null; ) {
            // Of `jar:file:/app.jar!/lib/a.jar!/` and `jar:nested:/app.jar/!lib/a.jar`, the outer file.
            String path = location.replaceFirst("^([a-z]+:)+", "").replaceFirst("/?!.*", "");
            append("samples", URLDecoder.decode(path.replace("+", "%2B"), "UTF-8"));
            // The class path may hold more of the service, which only the totals will show.
            for (String entry : System.getProperty("java.class.path", "").split(File.pathSeparator)) {
                if (new File(entry).exists()) {
                    append("samples", new File(entry).getCanonicalPath());
                }
            }
            append("program.txt", System.getProperty("java.home") + "/bin/java");
        }
    }

    private void append(String name, String line) throws IOException {
        try (FileOutputStream file = new FileOutputStream(new File(folder, name), true)) {
            file.write((line + "\n").getBytes(StandardCharsets.UTF_8));
        }
    }

    /** Makes the run's coverage unknown. */
    private void fail(Exception error) {
        try {
            append("failure.txt", "JaCoCo's data cannot be written down: " + error);
        } catch (IOException unwritable) {
            new File(folder, "failure.txt").delete();
        }
    }
}
