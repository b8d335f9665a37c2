"""The words that tell what a number or a state is doing in its sentence.

English comes first in each list, then the commonest German, French, Spanish, Portuguese, Italian
and Russian words. A language that isn't listed still works where the reply holds one quantity.
"""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# What a clause is about.
READING = words(
    """reading read value answer result measurement estimate guess state status pressure
    temperature voltage current humidity weight mass speed level frequency flow length volume
    messwert wert ablesung anzeige antwort ergebnis druck temperatur spannung lecture valeur
    réponse pression température lectura valor respuesta presión temperatura leitura pressão
    resposta lettura valore pressione risposta показание показания значение давление ответ"""
)
SHOWS = words(
    """reads shows showing shown indicates indicating indicated displays displaying displayed
    registers registering measures measured weighs
    zeigt indique affiche marca indica muestra mostra segna показывает"""
)
POINTER = words(
    """needle pointer indicator arrow tip hand lever knob handle switch selector toggle points
    pointing pointed rests resting sits sitting aligned aligns currently selected set position
    zeiger nadel schalter aiguille aguja puntero ponteiro lancetta ago стрелка указывает"""
)
# The number after one of these describes the dial, unless the word only says where to look.
DIAL_PARTS = words(
    """scale scales range ranges tick ticks marks marking markings division divisions
    graduation graduations space spaces numbers numerals labels text zone band arc
    skala messbereich bereich échelle plage escala rango faixa scala шкала шкалой шкале диапазон"""
)
# The number after one of these is never the reading.
FACTS = words(
    """min max minimum maximum smallest largest biggest limit limits capacity rated rating
    each every increment increments interval intervals steps spacing spaced resolution subdivision
    subdivisions accuracy precision tolerance uncertainty error margin confidence certainty
    probability serial setpoint threshold alarm span ranging scaled numbered
    graduated printed written starts starting begins positions options states settings modes
    typical typically usually normally recommended calibrated sticker nameplate sweep relief
    jeder teilstrich teilung endwert maximalwert genauigkeit reicht chaque maximale gradué graduée
    cada máximo máxima mínimo ogni massimo цена jusqu hasta"""
)
WHICH_SCALE = words("outer inner main vernier top bottom black red blue primary secondary weighing")
# The end of the twig may be the answer, but only where the reply offers nothing better.
ENDS = words(
    """end ends edge highest lowest upper lower midpoint halfway next last normal safe tail mark
    marker label odometer passed"""
)
EXTENDS = words("runs goes spans extends covers can")  # "the dial goes to 10" gives its range
INSTRUMENTS = words("gauge gauges meter dial sensor instrument scale indicator ruler speedometer")
PICTURE = words("image photo picture")
PREPOSITIONS = words("on at to from in using by along against with auf der sur en na")

# How a sentence is built.
SENTENCE_ENDS = words(". ! ? ;") | {"\n"}
TURNS = words("but however though although because since then aber mais pero ma но")
CLAUSE_STARTS = TURNS | words(", ( ) — and while whereas with where so which und et y а")
OWN_SUBJECTS = words("the it it's this that i i'd we")
NOT = words(
    """not isn't doesn't don't wasn't aren't never neither nor rather instead away opposite cannot
    can't unlikely nicht pas não"""
)
SUPPOSES = words("if unless when whether suppose wenn falls")
TENTATIVE = SUPPOSES | words(
    "initially initial thought glance earlier previously previous originally said was"
)
CONCLUDES = words(
    """so therefore thus hence final finally overall conclusion conclude summary answer total best
    meaning corresponds corresponding gives giving yields puts rounded precisely specifically
    daher somit donc tanto portanto quindi итак"""
)
CORRECTS = words(
    """actually wait correction corrected revised revise revising sorry mistake misread oops
    inspection again reexamining apologies apologize reconsidering rechecking korrektur perdón"""
)
ORDERS = words("align place put move push")
ALTERNATIVES = words("or might could maybe possibly possible perhaps alternatively either if")
WHICH_ONE = words("left right one other another first second third top bottom")

# The last word before a mention, once fillers are skipped, says how it hangs in the sentence.
HEDGES = words(
    """about approximately approx around roughly circa ca ~ ≈ maybe perhaps possibly exactly
    etwa ungefähr rund environ aproximadamente unos cerca около примерно"""
)
FILLERS = HEDGES | words(
    """the a an its just right very slightly clearly directly likely most probably now still also
    only fully precisely number marked labeled labelled position setting mode dem der den el la le
    los de"""
)
LINKS = SHOWS | words(
    """is are was be been being it it's or reaches meaning that's at to on in of as like say gives
    giving equals yields means get read reading : = → turned switched flipped appears looks seems
    remains contains holds ist beträgt bei auf est à sur es está en é em è su на составляет равно"""
)
NEAR = words("near nearest close closer closest nearer next nearly almost toward towards")
BOUNDS = words(
    """past passing above below beyond under over before after from between least < > ≤ ≥ than
    approaching short shy zwischen über unter entre tra между"""
)
SHORT_OF = words("short shy above below left right half")  # "just short of 4"
NOT_QUITE = words("half halfway partially partly semi almost nearly it means from")  # "turn it on"
# "Estimated gauge reading:" labels the answer, and "Vernier reading:" only a part of it.
LABELS = (
    READING | INSTRUMENTS | CONCLUDES | words(": the my estimated approximate actual indicated")
)
# What follows these is a name, an operand or a limit.
NAMING = words(
    """class cl model type no # step figure fig image photo version series year until by per x × ÷
    + / ± plus minus times add adding adds within take klasse classe clase класс bis till до"""
)

# What comes after a number can rule it out too: "2 small ticks", "80% sure", "0 is the minimum".
COUNTED = words(
    """ticks marks markings labels division divisions subdivision subdivisions
    graduations increment increments interval intervals step steps segments notch notches lines
    parts spaces needle needles pointer pointers hands scale scales dial dials gauges screws
    digits decimal decimals numbers positions o'clock oclock clockwise counterclockwise
    sweep arc sure certain confident confidence accuracy accurate each max maximum min minimum
    range across apart would model pixels px teilstrich teilstriche strich striche divisiones"""
)

# Phrases about readings that would be taken for something else word by word.
PHRASES = {
    **{"in thousands of": "x1000", "in hundreds of": "x100", "an hour": "per hour"},
    **{"set pointer": "setpoint", "graduated cylinder": "vessel"},
    **dict.fromkeys(["maximum volume", "maximum amount"], "capacity"),
    **dict.fromkeys(["part number", "model number"], "serial"),
    **dict.fromkeys(["half a", "half an"], "zero point five"),  # unlike 0.5, this needs a unit
}

# Chinese, Japanese and Korean put no spaces between words, so these are put into English first.
_CJK = """
    answer: 答案 答え 回答 结果 結果; final: 最终 最終 最后;
    reading: 读数 讀數 示数 示值 数值 压力值 読み取り値 指示値 測定値 値 状态 측정값;
    reads: 显示 读取 读作; needle: 指针 指針 针 針 바늘 开关 旋钮; points to: 指向 指在 指示;
    is: 为 為 是 は 处于 位于 在 等于; about: 大约 约 約 大概 약; to: 到 至 から; and: 和 与 と;
    or: 或者 或 または; between: 介于; near: 接近 靠近;
    past: 超过 略高于 略低于 高于 低于 大于 小于; after: 之后 之前 以上 以下;
    range: 量程 范围 範囲 範圍 目盛 범위; mark: 刻度线 刻度; each: 每 分度值 1目盛;
    ticks: 个小格 小格 个刻度 格; maximum: 最大 满量程; minimum: 最小;
    accuracy: 精度 准确度 误差; confidence: 置信度; therefore: 因此 所以 综上 したがって;
    not: 不是 而非 没有 并非 不在 未; cannot read: 无法 不能 看不清 読み取れません できません;
    minus: 零下 负 マイナス; step: 第 步骤"""
CJK_TO_ENGLISH = {
    word: english.strip()
    for english, _, foreign in (entry.partition(":") for entry in _CJK.split(";"))
    for word in foreign.split()
}
