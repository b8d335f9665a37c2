"""The words that tell what a number or a state is doing in its sentence.

English first in each list, then the commonest German, French, Spanish, Portuguese, Italian and
Russian words. A language that isn't listed still works where the reply holds one quantity.
"""

from enum import Enum, auto


class Cue(Enum):
    READING = auto()  # "the reading is ..."
    SHOWS = auto()  # "the gauge shows ..."
    POINTER = auto()  # "the needle ..."
    POINTS = auto()  # "... rests at"
    PART = auto()  # of the dial; only a topic outside phrases such as "on the scale"
    FACT = auto()  # about the instrument or the reply: what follows is never the reading
    EXAMPLE = auto()  # nothing in this sentence is about the photo
    IF = auto()
    AT_FIRST = auto()
    THEREFORE = auto()
    CORRECTION = auto()
    NOT = auto()
    CLAUSE = auto()
    SENTENCE = auto()


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CUES = {
    Cue.READING: """reading value answer result measurement estimate guess total state status
        pressure temperature voltage current humidity weight speed level frequency flow
        messwert wert ablesung anzeige antwort ergebnis druck temperatur spannung lecture
        valeur réponse pression température lectura valor respuesta presión temperatura leitura
        pressão resposta lettura valore pressione risposta показание показания значение
        давление ответ""",
    Cue.SHOWS: """reads read shows showing shown indicates indicating indicated displays
        displaying displayed registers registering measures measured
        zeigt indique affiche marca indica muestra mostra segna показывает""",
    Cue.POINTER: """needle pointer indicator arrow tip lever knob handle switch selector toggle
        position
        zeiger nadel schalter aiguille aguja puntero ponteiro lancetta ago стрелка""",
    Cue.POINTS: """points pointing pointed rests resting sits sitting aligned aligns currently
        set selected somewhere
        steht pointe apunta señala aponta указывает""",
    Cue.PART: """scale scales scaled range ranges ranging runs goes spans spanning extends tick
        ticks mark marks marking markings marked division divisions graduation graduations
        graduated numbers numbered numerals labels label labeled labelled printed written text
        zone band arc line lines marker starts starting begins ends end
        skala messbereich bereich reicht échelle plage gradué graduée escala rango faixa scala
        шкала шкалой диапазон""",
    Cue.FACT: """min max minimum maximum lowest highest smallest largest biggest greatest limit
        limits capacity rated rating full each every increment increments interval intervals
        spacing spaced resolution subdivision subdivisions accuracy precision tolerance
        uncertainty error margin confidence certainty probability diameter size angle serial
        manufactured year tail counterweight setpoint threshold alarm midpoint span difference
        offset count positions options states settings modes choices typical typically usually
        normally normal safe recommended nominal ideal optimal calibrated
        sticker nameplate relief
        jeder teilstrich endwert genauigkeit chaque maximale cada máximo máxima mínimo ogni
        massimo цена jusqu'à hasta""",
    Cue.EXAMPLE: "example instance suppose whether",
    Cue.IF: "if unless when wenn falls",
    Cue.AT_FIRST: """initially initial thought glance earlier previously previous originally
        should alternatively alternative said""",
    Cue.THEREFORE: """so therefore thus hence final finally overall conclusion conclude summary
        best precisely specifically refined rounded rounding likely probably
        daher somit donc tanto portanto quindi итак""",
    Cue.CORRECTION: """actually wait correction corrected revised revise revising sorry mistake
        misread oops inspection again reexamining apologies apologize reconsidering rechecking
        korrektur pardon perdón""",
    Cue.NOT: """not isn't doesn't don't wasn't aren't never neither nor rather instead away
        opposite cannot can't unlikely anything
        nicht pas não""",
    Cue.CLAUSE: """, ( ) — and but while whereas with though although however because since
        und aber wobei et mais y pero ma а но""",
    Cue.SENTENCE: ". ! ? ;",
}
CUES = {word: cue for cue, text in _CUES.items() for word in text.split()} | {"\n": Cue.SENTENCE}

# The last word before a mention, once fillers are skipped, says how it hangs in the sentence.
HEDGES = words(
    """about approximately approx around roughly circa ca ~ ≈ maybe perhaps possibly exactly
    etwa ungefähr rund environ aproximadamente unos cerca около примерно"""
)
FILLERS = HEDGES | words(
    """the a an its just right very slightly clearly directly likely most probably now still
    also only fully precisely number mark marked labeled labelled position setting mode dem der den
    el la le los de"""
)
LINKS = words(
    """is are was be being it it's or reaches meaning that's at to on in as like say gives
    giving equals yields means get : = → turned switched flipped appears looks seems remains
    ist beträgt bei auf est à sur es está en é em è su на составляет равно"""
)
FOLLOWS = words("meaning means corresponds corresponding gives giving yields yielding puts get")
NEAR = words("near nearest close closer closest nearer next nearly almost")
BOUNDS = words(
    """past above below beyond under over before after from between toward towards least < > ≤
    ≥ than approaching short shy zwischen über unter entre tra между"""
)
NOT_QUITE = words("half halfway partially partly semi almost nearly it")  # "turn it on"
STATE_LINKS = words("been toward towards")
# What follows these is a name, an operand or a limit.
NAMING = words(
    """class cl model type no # step figure fig image photo version series by per
    x × ÷ + / ± plus minus times add adding adds within out klasse classe clase класс bis till до"""
)
PREPOSITIONS = words("on at of to from in using by along against given aligned auf der sur en на")
INSTRUMENTS = words("gauge gauges meter dial sensor instrument scale indicator")
QUALIFIERS = INSTRUMENTS | words(
    """the my a an its this of estimated approximate actual measured indicated final correct
    exact precise present observed interpolated calculated der die das la le el il o l'"""
)
ENDS = words("top bottom upper lower first last start")  # "the top of", "the upper value"
WHICH_SCALE = words(
    "outer inner top bottom black red blue upper lower main primary secondary weighing"
)
SECOND_POINTERS = words("set drag memory telltale peak")  # "the set pointer" gives no reading
SURROUNDINGS = words("image photo picture glass glare reflection lighting background")
PRESENTS = words("shows show depicts displays indicates suggests says contains of a an :")
SPEAKERS = words("i we that this which")
COUNTS = words("one two three four five six seven eight nine few first second third fourth")
STEPS = words("each every tick ticks mark marks division divisions increment interval line")
SCALES = words("scale range skala échelle escala scala")
VERDICTS = words("normal safe nominal ideal optimal")  # facts only as in "the safe pressure"
PLACES = words("min max minimum maximum lowest highest full angle midpoint span")

# What comes after a number can rule it out too: "2 small ticks", "0.04 above", "80% sure".
SIZES = words("small smaller minor major large short long equal sub main the its")
OFFSETS = words(
    "past above beyond below under over before after shy away apart plus times more less"
)
COUNTED = words(
    """ticks marks markings labels division divisions subdivision subdivisions graduation
    graduations increment increments interval intervals step steps segments notch notches lines
    parts spaces needle needles pointer pointers hands scale scales dial dials gauges screws
    digits decimal decimals numbers positions o'clock oclock clockwise counterclockwise angle
    sweep arc sure certain confident confidence accuracy accurate per each max maximum min
    minimum range diameter across wide would model pixels teilstrich teilstriche strich striche
    divisiones"""
)
NO_READING_AFTER = {
    "of": words("way full scale range span dial distance max maximum ticks marks divisions"),
    **dict.fromkeys(["left", "right"], words("of")),
    "to": words("left right"),
    "full": words("scale range deflection"),
    "from": words("vertical horizontal top start zero"),
    "is": words("at on located printed max maximum min minimum highest lowest top end start"),
    "being": words("max maximum min minimum highest lowest nearest"),
    "pressure": words("gauge"),
}
