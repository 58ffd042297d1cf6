import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import org.jacoco.core.analysis.Analyzer;
import org.jacoco.core.analysis.CoverageBuilder;
import org.jacoco.core.analysis.IClassCoverage;
import org.jacoco.core.analysis.ICounter;
import org.jacoco.core.analysis.ILine;
import org.jacoco.core.data.ExecutionData;
import org.jacoco.core.data.ExecutionDataStore;
import org.jacoco.core.internal.data.CRC64;
import org.jacoco.core.tools.ExecFileLoader;

/**
 * Turns WafpSampler's dumps into JaCoCo's lines and branches, and prints them as lcov.
 *
 * It runs after the run, in the service's image, with the service's Java. Its arguments are the
 * file that lists where the classes are, and the entries of `own`. Without such entries, all of
 * those classes count. A record's test name is a Unix time in milliseconds.
 */
public class WafpTranslate {
    private final String[] own;
    /** The service's own class files by name. Of two with one name, the one that ran. */
    private final Map<String, byte[]> classes = new TreeMap<>();
    private final Map<String, Long> idsThatRan = new HashMap<>();
    private final StringBuilder output = new StringBuilder();

    private WafpTranslate(String[] own) {
        this.own = own;
    }

    public static void main(String[] arguments) {
        try {
            String[] own = Arrays.copyOfRange(arguments, 1, arguments.length);
            String lcov = new WafpTranslate(own).translate(new File(arguments[0]));
            System.out.write(lcov.getBytes(StandardCharsets.UTF_8));
            System.out.flush();
        } catch (IOException | RuntimeException error) {
            System.err.println(error.getMessage() + (error.getCause() == null ? "" : " " + error.getCause()));
            System.exit(1);
        }
    }

    private String translate(File locations) throws IOException {
        TreeMap<Long, ExecutionDataStore> changes = new TreeMap<>();
        for (File file : locations.getParentFile().listFiles((folder, name) -> name.endsWith(".dumps"))) {
            readDumps(file, changes);
        }
        for (String location : new LinkedHashSet<>(Files.readAllLines(locations.toPath()))) {
            findClasses(new File(location));
        }

        ExecutionDataStore soFar = new ExecutionDataStore();
        for (String name : classes.keySet()) {
            if (idsThatRan.containsKey(name) && !ran(name, classes.get(name))) {
                throw new IOException("the class " + name + " that ran is not the one in the image");
            }
            print(0, name, soFar);
        }
        for (Map.Entry<Long, ExecutionDataStore> change : changes.entrySet()) {
            for (ExecutionData data : change.getValue().getContents()) {
                // A proxy that a framework made has no class file.
                if (classes.containsKey(data.getName())) {
                    soFar.put(data);
                    print(change.getKey(), data.getName(), soFar);
                }
            }
        }
        return output.toString();
    }

    /** Adds the classes that each of one process's dumps has new hits in, under the dump's time. */
    private void readDumps(File file, Map<Long, ExecutionDataStore> changes) throws IOException {
        ExecutionDataStore previous = new ExecutionDataStore();
        try (DataInputStream dumps = new DataInputStream(new BufferedInputStream(new FileInputStream(file)))) {
            while (true) {
                long time = dumps.readLong();
                byte[] dump = new byte[dumps.readInt()];
                dumps.readFully(dump);
                ExecFileLoader loader = new ExecFileLoader();
                loader.load(new ByteArrayInputStream(dump));
                for (ExecutionData data : loader.getExecutionDataStore().getContents()) {
                    ExecutionData before = previous.get(data.getId());
                    if (before == null || !Arrays.equals(before.getProbes(), data.getProbes())) {
                        ExecutionData copy = new ExecutionData(data.getId(), data.getName(), data.getProbes().clone());
                        changes.computeIfAbsent(time, key -> new ExecutionDataStore()).put(copy);
                        idsThatRan.put(data.getName(), data.getId());
                    }
                }
                previous = loader.getExecutionDataStore();
            }
        } catch (EOFException end) {
            // If the process was killed as it wrote, its last dump is lost.
        }
    }

    private void findClasses(File file) throws IOException {
        if (!file.exists()) {
            throw new IOException("classes were loaded from " + file + ", which is not in the image");
        }
        if (file.isDirectory()) {
            File[] children = file.listFiles();
            Arrays.sort(children);
            for (File child : children) {
                if (child.exists() && !(child.isDirectory() && Files.isSymbolicLink(child.toPath()))) {
                    findClasses(child);
                }
            }
        } else if (file.isFile()) {
            try (InputStream content = new BufferedInputStream(new FileInputStream(file))) {
                findClasses(file.getPath(), content);
            }
        }
    }

    private void findClasses(String path, InputStream content) throws IOException {
        if (path.endsWith(".jar") || path.endsWith(".war")) {
            ZipInputStream archive = new ZipInputStream(skipLaunchScript(content));
            for (ZipEntry entry; (entry = archive.getNextEntry()) != null; ) {
                findClasses(entry.getName(), archive);
            }
        } else if (path.endsWith(".class") && mayBeOwn(path)) {
            byte[] bytes = readAll(content);
            IClassCoverage found = analyse(path, bytes, new ExecutionDataStore());
            if (found != null && (own.length == 0 || WafpSampler.isOwn(own, found.getName()))) {
                if (!classes.containsKey(found.getName()) || ran(found.getName(), bytes)) {
                    classes.put(found.getName(), bytes);
                }
            }
        }
    }

    private boolean mayBeOwn(String path) {
        return own.length == 0 || Arrays.stream(own).anyMatch(it -> path.contains(it.replace('.', '/')));
    }

    /** An executable jar has a shell script before its first entry. */
    private static InputStream skipLaunchScript(InputStream content) throws IOException {
        InputStream buffered = new BufferedInputStream(content);
        while (true) {
            buffered.mark(4);
            int first = buffered.read();
            boolean isEntry = first == 'P' && buffered.read() == 'K' && buffered.read() == 3 && buffered.read() == 4;
            buffered.reset();
            if (isEntry || first < 0) {
                return buffered;
            }
            buffered.read();
        }
    }

    private static byte[] readAll(InputStream content) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        byte[] buffer = new byte[8192];
        for (int length; (length = content.read(buffer)) > 0; ) {
            bytes.write(buffer, 0, length);
        }
        return bytes.toByteArray();
    }

    private boolean ran(String name, byte[] bytes) {
        return Long.valueOf(CRC64.classId(bytes)).equals(idsThatRan.get(name));
    }

    /** Null for a class that JaCoCo leaves out, such as one that the compiler made. */
    private static IClassCoverage analyse(String name, byte[] bytes, ExecutionDataStore hits) throws IOException {
        CoverageBuilder builder = new CoverageBuilder();
        new Analyzer(hits, builder).analyzeClass(bytes, name);
        return builder.getClasses().stream().findFirst().orElse(null);
    }

    /** JaCoCo tells how many of a line's branches were taken, not which, so they fill in order. */
    private void print(long time, String name, ExecutionDataStore hits) throws IOException {
        IClassCoverage coverage = analyse(name, classes.get(name), hits);
        if (coverage.getSourceFileName() == null || coverage.getFirstLine() < 0) {
            return;
        }
        String folder = coverage.getPackageName().isEmpty() ? "" : coverage.getPackageName() + "/";
        output.append("TN:" + time + "\nSF:" + folder + coverage.getSourceFileName() + "\n");
        for (int number = coverage.getFirstLine(); number <= coverage.getLastLine(); number++) {
            ILine line = coverage.getLine(number);
            ICounter instructions = line.getInstructionCounter();
            if (instructions.getTotalCount() > 0) {
                output.append("DA:" + number + "," + instructions.getCoveredCount() + "\n");
            }
            ICounter branches = line.getBranchCounter();
            for (int index = 0; index < branches.getTotalCount(); index++) {
                int taken = index < branches.getCoveredCount() ? 1 : 0;
                output.append("BRDA:" + number + "," + name + "," + index + "," + taken + "\n");
            }
        }
        output.append("end_of_record\n");
    }
}
