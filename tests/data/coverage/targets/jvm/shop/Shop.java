package shop;

import java.util.function.IntSupplier;

public class Shop {
    static int price(int count) {
        int total = 0;
        for (int step = 0; step < 400; step++) {
            if (step < count && step != 5) {
                total += step;
            }
        }
        IntSupplier halved = () -> count > 5 ? 1 : 2;
        switch (count) {
            case 0:
                return 0;
            case 1:
                return 1;
            default:
                return total / halved.getAsInt();
        }
    }

    static class Late {
        String text(String name) {
            return name == null ? "nobody" : "hello";
        }
    }

    public static String answer(String path, String query) {
        if (path.equals("/price")) {
            return "" + price(Integer.parseInt(query));
        }
        if (path.equals("/late")) {
            return new Late().text(query);
        }
        return "up";
    }
}
