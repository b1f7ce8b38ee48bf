/** Spends its time in Hot.main -> Hot.hotMethod. */
public class Hot {
    static long hotMethod(long state) {
        for (int turn = 0; turn < 100000; turn++) {
            state = Long.rotateLeft((state ^ turn) * 31, 7);
        }
        return state;
    }

    public static void main(String[] arguments) {
        long state = 1;
        for (int round = 0; round < 8000; round++) {
            state = hotMethod(state);
        }
        System.out.println(state);
    }
}
