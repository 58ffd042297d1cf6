import java.io.File;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jacoco.core.analysis.Analyzer;
import org.jacoco.core.analysis.CoverageBuilder;
import org.jacoco.core.analysis.ISourceFileCoverage;
import org.jacoco.core.tools.ExecFileLoader;

/** JaCoCo's own counters for each source file, as its reports show them. */
public class Report {
    public static void main(String[] arguments) throws Exception {
        ExecFileLoader loader = new ExecFileLoader();
        loader.load(new File("/tmp/data"));
        CoverageBuilder builder = new CoverageBuilder();
        new Analyzer(loader.getExecutionDataStore(), builder).analyzeAll(new File("classes/shop"));
        List<String> files = new ArrayList<>();
        for (ISourceFileCoverage file : builder.getSourceFiles()) {
            List<Integer> ran = new ArrayList<>();
            List<Integer> taken = new ArrayList<>();
            for (int line = file.getFirstLine(); line <= file.getLastLine(); line++) {
                if (file.getLine(line).getInstructionCounter().getCoveredCount() > 0) {
                    ran.add(line);
                }
                taken.addAll(Collections.nCopies(file.getLine(line).getBranchCounter().getCoveredCount(), line));
            }
            files.add(String.format("\"shop/%s\": {\"ran\": %s, \"lines\": %d, \"taken\": %s, \"branches\": %d}",
                file.getName(), ran, file.getLineCounter().getTotalCount(), taken,
                file.getBranchCounter().getTotalCount()));
        }
        System.out.println("{" + String.join(", ", files) + "}");
    }
}
